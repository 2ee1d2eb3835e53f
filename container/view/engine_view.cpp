#include "container/view/engine_view.hpp"

#include <algorithm>
#include <array>

#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"

namespace harrier::container {
namespace {

/// The dot keeps a long name within what DNS allows a label.
constexpr std::string_view suffix_start = ".harrier-";

bool is_hexadecimal(std::string_view text, std::size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// The higher, the surer; zero for no match.
int closeness(const SeenItem& item, std::string_view reference) {
  if (item.kind != ItemKind::volume && item.id == reference) return 5;
  if (item.shown_name == reference && item.standing == Standing::own) return 4;
  if (item.name == reference) return 3;
  if (item.shown_name == reference) return 2;
  return item.kind != ItemKind::volume && item.id.starts_with(reference) ? 1 : 0;
}

}  // namespace

std::string with_suffix(std::string_view name, std::string_view job_id) {
  return fmt::format("{}{}{}", name, suffix_start, job_id);
}

std::string without_suffixes(std::string_view text) {
  std::string plain;
  for (auto parts = split_once(text, suffix_start); parts; parts = split_once(text, suffix_start)) {
    const std::string_view rest = parts->second;
    const bool goes = is_hexadecimal(rest.substr(0, job_id_length), job_id_length) &&
                      !rest.substr(job_id_length).starts_with("/_data");
    plain.append(parts->first).append(goes ? "" : suffix_start);
    text = rest.substr(goes ? job_id_length : 0);
  }
  return plain.append(text);
}

bool is_standard_network(std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"", "default", "bridge", "host", "none", "podman"};
  return std::ranges::count(names, name) != 0 || contains(name, ":");
}

Standing EngineView::standing_of(const StringMap& labels, const Claims& claims) const {
  const std::string job = value_or_empty(labels, job_label);
  if (job == engine_.id()) return Standing::own;
  if (!value_or_empty(labels, runner_label).empty()) return Standing::neighbours;
  if (job.empty()) return Standing::hosts;
  return claims.is_running(job) ? Standing::neighbours : Standing::deployed;
}

Task<std::vector<SeenItem>> EngineView::survey(ItemKind kind) {
  std::vector<Item> items = co_await list_items(&engine_.engine(), kind);
  std::erase_if(items, [](const Item& item) { return item.is_claim(); });
  Claims claims;
  const auto may_be_deployed = [&](const Item& item) { return standing_of(item.labels, claims) == Standing::deployed; };
  // In this order, since a job announces itself before it deploys.
  if (std::ranges::any_of(items, may_be_deployed)) claims = co_await Claims::read(&engine_.engine());
  std::vector<SeenItem> seen;
  seen.reserve(items.size());
  for (const Item& item : items) seen.push_back({item, standing_of(item.labels, claims), without_suffixes(item.name)});
  co_return seen;
}

bool EngineView::shows_containers_of(Standing standing) const {
  if (standing == Standing::own || standing == Standing::neighbours) return standing == Standing::own;
  return engine_.settings().show_host_containers || (standing == Standing::deployed && engine_.keeps_deployments());
}

bool EngineView::reaches(const SeenItem& item) const {
  if (item.kind == ItemKind::container) return shows_containers_of(item.standing);
  return !hidden_.contains({item.kind, item.name}) &&
         (item.standing != Standing::neighbours || claimed_.contains(item.key()));
}

bool EngineView::lists(const SeenItem& item) const {
  if (!reaches(item)) return false;
  if (item.kind == ItemKind::container || item.standing == Standing::own || has_noted(item.kind, item.name))
    return true;
  if (item.kind == ItemKind::network && is_standard_network(item.name)) return true;
  // An anonymous volume has no labels, so it may be a neighbour's.
  return (engine_.settings().show_host_containers || engine_.keeps_deployments()) && !item.is_anonymous_volume();
}

const SeenItem* EngineView::pick(const std::vector<SeenItem>& items, std::string_view reference) const {
  if (reference.starts_with('/')) reference.remove_prefix(1);
  if (reference.empty()) return nullptr;
  const SeenItem* best = nullptr;
  int best_closeness = 0;
  int partial_matches = 0;
  for (const SeenItem& item : items) {
    const int its_closeness = reaches(item) ? closeness(item, reference) : 0;
    if (its_closeness == 1) ++partial_matches;
    if (its_closeness <= best_closeness) continue;
    best = &item;
    best_closeness = its_closeness;
  }
  return best_closeness == 1 && partial_matches > 1 ? nullptr : best;
}

Task<SeenItem> EngineView::find(ItemKind kind, std::string reference) {
  const std::vector<SeenItem> items = co_await survey(kind);
  if (const SeenItem* item = pick(items, reference)) co_return *item;
  // Clients and scripts look for these very words.
  if (kind == ItemKind::container) throw EngineRefusal(404, "No such container: " + reference);
  if (kind == ItemKind::network) throw EngineRefusal(404, "network " + reference + " not found");
  throw EngineRefusal(404, "get " + reference + ": no such volume");
}

Task<std::string> EngineView::container_id(std::string reference) {
  if (has_noted(ItemKind::container, reference)) co_return reference;
  const SeenItem item = co_await find(ItemKind::container, std::move(reference));
  note(ItemKind::container, item.id);
  co_return item.id;
}

Task<std::string> EngineView::use(ItemKind kind, std::string reference) {
  if (kind == ItemKind::network && is_standard_network(reference)) co_return reference;
  const std::vector<SeenItem> items = co_await survey(kind);
  const SeenItem* item = pick(items, reference);
  for (const SeenItem& other : items) {
    // Two Compose projects of one name must not meet: their services have the same names.
    if (item == nullptr && other.name == reference && !other.is_of_compose()) item = &other;
  }
  if (item == nullptr) {
    const bool is_taken = std::ranges::count(items, reference, &Item::name) != 0;
    if (kind == ItemKind::network && is_taken) throw EngineRefusal(404, "network " + reference + " not found");
    // The engine makes such a volume itself.
    std::string name = is_taken ? with_suffix(reference, engine_.id()) : reference;
    if (kind == ItemKind::network) co_return name;
    SeenItem made{{.kind = kind, .id = name, .name = name}, Standing::hosts, reference};
    co_await adopt(std::move(made));
    unlabelled_.insert(name);
    co_return name;
  }
  co_await adopt(*item);
  co_return item->name;
}

Task<> EngineView::adopt(SeenItem item) {
  if (item.standing != Standing::own) co_await claim(item.key());
  note(item.kind, item.name);
}

void EngineView::note_anonymous_volumes(const Item& container) {
  for (const Json& mount : json_array(container.entry, "Mounts")) {
    const Item volume = Item::of(ItemKind::volume, mount);
    if (!volume.is_anonymous_volume()) continue;
    note(ItemKind::volume, volume.name);
    unlabelled_.insert(volume.name);
  }
}

Task<std::vector<std::string>> EngineView::remove_unlabelled_volumes(bool named_too) {
  std::vector<std::string> removed;
  if (unlabelled_.empty()) co_return removed;
  const std::vector<Item> volumes = co_await list_items(&engine_.engine(), ItemKind::volume);
  const Claims claims = co_await Claims::read(&engine_.engine());
  for (const Item& volume : volumes) {
    if (!unlabelled_.contains(volume.name) || !(named_too || volume.is_anonymous_volume()) ||
        claims.is_claimed(volume, engine_.id()))
      continue;
    try {
      co_await engine_.engine().remove("/volumes/" + volume.name);
      removed.push_back(volume.name);
    } catch (const EngineRefusal&) {
      // A container has it.
    }
  }
  co_return removed;
}

Task<> EngineView::announce() {
  return claim(std::string(presence_claim));
}

void EngineView::note(ItemKind kind, const std::string& name) {
  noted_.insert({kind, name});
  hidden_.erase({kind, name});
}

Task<> EngineView::claim(std::string what) {
  const Mutex::Turn turn = co_await claiming_.lock();
  if (claimed_.contains(what)) co_return;
  const std::string volume = fmt::format("{}-{}", engine_.id(), claimed_.size());
  co_await post_claim(volume, what);
  claimed_.insert(std::move(what));
}

Task<bool> EngineView::reserve_network_name(std::string name) {
  const std::string volume = hex_encode(sha256(name)).substr(0, 16);
  Json made;
  try {
    made = co_await post_claim(volume, presence_claim);
  } catch (const EngineRefusal&) {
    // Podman refuses where Docker hands out the first one.
  }
  co_return json_string(json_object(made, "Labels"), job_label) == engine_.id();
}

Task<Json> EngineView::post_claim(const std::string& volume, std::string_view what) {
  Json request{{"Name", "harrier-claim-" + volume}};
  engine_.add_labels(request);
  request["Labels"][std::string(claim_label)] = what;
  return engine_.engine().post("/volumes/create", dump_json(request));
}

}  // namespace harrier::container
