#pragma once

#include "base/text/json.hpp"
#include "container/engine/engine.hpp"

// The containers, networks and volumes of an engine, and the labels that say whose they are.
namespace harrier::container {

/// The id of the job that made it. What has this and no runner's label is a deployment, and no sweep removes it.
inline constexpr std::string_view job_label = "harrier.job";
/// On a step's network or volume: its name with the engine, since a prune can pick only by label.
inline constexpr std::string_view name_label = "harrier.name";

/// Labels cannot be changed, and jobs cannot look into each other's folders. So what they must know of each other they
/// write as *claims*: empty volumes with this label, which end with their job as all of its volumes do. The value is
/// the key() of another job's network or volume that this one uses, or `presence_claim`, which says that it still runs.
inline constexpr std::string_view claim_label = "harrier.claim";
inline constexpr std::string_view presence_claim = "presence";

/// Begins the name of the network that the runner makes for a job's containers.
inline constexpr std::string_view job_network_prefix = "github_network_";

enum class ItemKind { container, network, volume };

/// As in the API's paths.
std::string plural_of(ItemKind kind);

struct Item {
  /// From an entry of the engine's list.
  static Item of(ItemKind kind, const Json& entry);

  std::string label(std::string_view key) const { return value_or_empty(labels, key); }
  std::string key() const { return plural_of(kind) + '/' + name; }
  bool is_claim() const { return kind == ItemKind::volume && labels.contains(claim_label); }
  /// For a container: whether it is on that network, or mounts that volume.
  bool uses(const Item& other) const;

  ItemKind kind = ItemKind::container;
  std::string id;
  std::string name;
  StringMap labels;
  Json entry;
};

/// With stopped containers. `label` is NAME, NAME=VALUE, or empty for all.
Task<std::vector<Item>> list_items(Engine* engine, ItemKind kind, std::string label = {});

/// The claims of all jobs, at one moment.
struct Claims {
  static Task<Claims> read(Engine* engine);
  bool is_running(std::string_view job) const;
  bool is_claimed(const Item& item) const;

  std::vector<Item> volumes;
};

}  // namespace harrier::container
