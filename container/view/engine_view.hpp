#pragma once

#include <set>

#include "container/engine/engine_items.hpp"
#include "container/engine/job_engine.hpp"

namespace harrier::container {

inline constexpr std::size_t job_id_length = 8;

/// The name that the engine gets, when something that the job does not see has the one that it asked for.
std::string with_suffix(std::string_view name, std::string_view job_id);
/// Takes those endings off the names in a text, but not off a volume's folder.
std::string without_suffixes(std::string_view text);

/// Whose something is, to one job.
enum class Standing {
  own,
  deployed,  ///< A job that has ended made it to stay.
  hosts,     ///< No job made it.
  neighbours,
};

struct SeenItem : Item {
  Standing standing = Standing::neighbours;
  /// As it was asked for.
  std::string shown_name;

  bool is_of_compose() const { return labels.contains("com.docker.compose.project"); }
};

/// The networks that every engine has, and the modes that name none.
bool is_standard_network(std::string_view name);

/// What one job sees of the engine, and what its names mean there.
///
/// A job sees its own containers, and those of the host and of deployments if the operator says so. It can name any
/// network or volume that is not a running neighbour's. Even a neighbour's it can attach or mount by name, if it has
/// none by that name, and then it claims it. Apart from those claims, all is read from the engine's labels when it is
/// needed. The calls that wait throw as Engine's do.
class EngineView {
 public:
  explicit EngineView(JobEngine* engine) : engine_(*engine) {}

  /// All that the engine has of a kind, but for the claims.
  Task<std::vector<SeenItem>> survey(ItemKind kind);
  Standing standing_of(const StringMap& labels, const Claims& claims) const;
  bool shows_containers_of(Standing standing) const;
  /// Whether the job can name it.
  bool reaches(const SeenItem& item) const;
  /// Whether it belongs in a list that does not ask for it by name.
  bool lists(const SeenItem& item) const;
  /// What the job means by a name, an id or the start of one; null if nothing.
  const SeenItem* pick(const std::vector<SeenItem>& items, std::string_view reference) const;

  /// Throws the engine's own refusal for what the job does not see.
  Task<SeenItem> find(ItemKind kind, std::string reference);
  /// As find(), and quick for an id that it has met.
  Task<std::string> container_id(std::string reference);
  /// The engine's name for a network or a volume that a container is to use.
  Task<std::string> use(ItemKind kind, std::string reference);
  /// Makes a network or volume the job's to see, and keeps other jobs from removing it.
  Task<> adopt(SeenItem item);
  /// Lets other jobs know that this one runs. Once is enough.
  Task<> announce();
  /// False if another job has. Before version 25, Docker lets two that ask at once each make a network of one name.
  Task<bool> reserve_network_name(std::string name);

  /// Before a container is removed, since nothing else says whose they were.
  void note_anonymous_volumes(const Item& container);
  /// Of those that the engine has made for the job's containers by itself, the ones that nobody uses. Returns their
  /// names.
  Task<std::vector<std::string>> remove_unlabelled_volumes(bool named_too);

  /// `name` is the engine's name, or a container's id.
  void note(ItemKind kind, const std::string& name);
  bool has_noted(ItemKind kind, const std::string& name) const { return noted_.contains({kind, name}); }
  /// For one that the job has removed, and another still uses.
  void hide(const Item& item) { hidden_.insert({item.kind, item.name}); }

 private:
  using Names = std::set<std::pair<ItemKind, std::string>>;
  Task<> claim(std::string what);
  Task<Json> post_claim(const std::string& volume, std::string_view what);

  JobEngine& engine_;
  Names noted_;
  Names hidden_;
  std::set<std::string> unlabelled_;
  std::set<std::string> claimed_;
  Mutex claiming_;
};

}  // namespace harrier::container
