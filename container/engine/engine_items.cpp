#include "container/engine/engine_items.hpp"

#include <algorithm>

namespace harrier::container {

std::string plural_of(ItemKind kind) {
  if (kind == ItemKind::container) return "containers";
  return kind == ItemKind::network ? "networks" : "volumes";
}

Item Item::of(ItemKind kind, const Json& entry) {
  Item item{.kind = kind, .name = json_string(entry, "Name"), .labels = json_string_map(entry, "Labels")};
  item.entry = entry;
  item.id = json_string(entry, "Id", item.name);
  // The other names are those of links, as in /web/db.
  for (const std::string& name : json_strings(entry, "Names")) {
    if (name.rfind('/') == 0) item.name = name.substr(1);
  }
  return item;
}

bool Item::uses(const Item& other) const {
  if (other.kind == ItemKind::network) {
    const Json& networks = json_object(json_object(entry, "NetworkSettings"), "Networks");
    return networks.contains(other.name) || networks.contains(other.id);
  }
  // Podman has a volume's name under "Source".
  return std::ranges::any_of(json_array(entry, "Mounts"), [&other](const Json& mount) {
    return json_string(mount, "Name") == other.name || json_string(mount, "Source") == other.name;
  });
}

Task<std::vector<Item>> list_items(Engine* engine, ItemKind kind, std::string label) {
  std::string path = '/' + plural_of(kind) + (kind == ItemKind::container ? "/json?all=1&" : "?");
  if (!label.empty()) path += filter_query("label", label);
  const Json listed = co_await engine->get(std::move(path));
  std::vector<Item> items;
  for (const Json& entry : listed.is_array() ? listed : json_array(listed, "Volumes"))
    items.push_back(Item::of(kind, entry));
  co_return items;
}

Task<Claims> Claims::read(Engine* engine) {
  std::string label(claim_label);
  Claims claims;
  claims.volumes = co_await list_items(engine, ItemKind::volume, std::move(label));
  co_return claims;
}

bool Claims::is_running(std::string_view job) const {
  return std::ranges::any_of(volumes, [job](const Item& claim) { return claim.label(job_label) == job; });
}

bool Claims::is_claimed(const Item& item) const {
  return std::ranges::any_of(volumes, [&item](const Item& claim) { return claim.label(claim_label) == item.key(); });
}

}  // namespace harrier::container
