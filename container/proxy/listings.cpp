#include "container/proxy/listings.hpp"

#include <algorithm>

#include "base/text/regex.hpp"
#include "container/requests/request_fields.hpp"
#include "container/view/published_ports.hpp"

namespace harrier::container {
namespace {

std::vector<std::string> take_filter(Filters& filters, const std::string& name) {
  const auto node = filters.extract(name);
  return node ? node.mapped() : std::vector<std::string>();
}

/// As the engine's filter `name`, which cannot be left to the engine, since it knows other names.
bool matches_name(const std::vector<std::string>& patterns, const SeenItem& item) {
  return patterns.empty() || std::ranges::any_of(patterns, [&item](const std::string& pattern) {
           try {
             const Regex regex(pattern);
             return regex.search(item.shown_name) ||
                    (item.kind == ItemKind::container && regex.search('/' + item.shown_name));
           } catch (const Error&) {
             return pattern == item.shown_name;
           }
         });
}

/// As the filter `publish`: PORT[-PORT][/PROTOCOL].
bool publishes(const std::vector<std::string>& ranges, const Json& entry) {
  for (const std::string_view text : ranges) {
    const auto [range, protocol] = split_once(text, "/").value_or(std::pair(text, "tcp"));
    const auto [first, last] = split_once(range, "-").value_or(std::pair(range, range));
    for (const Json& port : json_array(entry, "Ports")) {
      const std::int64_t number = json_integer(port, "PublicPort", -1);
      if (json_string(port, "Type") == protocol && number >= parse_integer(first).value_or(0) &&
          number <= parse_integer(last).value_or(0))
        return true;
    }
  }
  return ranges.empty();
}

Task<> translate_filter(EngineView* view, ItemKind kind, std::vector<std::string>* values) {
  const std::vector<SeenItem> items = co_await view->survey(kind);
  for (std::string& value : *values) {
    if (const SeenItem* item = view->pick(items, value)) value = item->name;
  }
}

/// By id, those that the job's lists may hold.
Task<std::map<std::string, SeenItem>> listable(EngineView* view, ItemKind kind, bool is_asked_by_name) {
  const std::vector<SeenItem> items = co_await view->survey(kind);
  std::vector<SeenItem> containers;
  if (kind != ItemKind::container) containers = co_await view->survey(ItemKind::container);
  std::map<std::string, SeenItem> found;
  for (const SeenItem& item : items) {
    const auto uses_it = [&](const SeenItem& container) { return view->reaches(container) && container.uses(item); };
    if (!view->reaches(item) || !(is_asked_by_name || view->lists(item) || std::ranges::any_of(containers, uses_it)))
      continue;
    // Of two with one name, the one that the name means.
    if (kind == ItemKind::container || view->pick(items, item.shown_name) == &item) found.emplace(item.id, item);
  }
  co_return found;
}

void keep_listable(Json& entries, const std::map<std::string, SeenItem>& items) {
  if (!entries.is_array()) return;
  std::erase_if(entries.get_ref<Json::array_t&>(), [&items](const Json& entry) {
    return !items.contains(json_string(entry, "Id", json_string(entry, "Name")));
  });
}

/// From API 1.52 on, the engine sums a kind up itself.
void narrow_summary(Json& usage, const std::string& name, const std::map<std::string, SeenItem>& items) {
  if (json_object(usage, name).empty()) return;
  Json entries = json_array(json_object(usage, name), "Items");
  keep_listable(entries, items);
  usage[name] = {{"TotalCount", items.size()}, {"Items", entries}};
}

}  // namespace

Task<Json> list_containers(JobEngine* engine, ApiCall call) {
  EngineView* view = &engine->view();
  Filters filters = call.filters();
  const std::vector<std::string> names = take_filter(filters, "name");
  std::vector<std::string> ports;
  if (engine->published().has_any()) ports = take_filter(filters, "publish");
  for (auto& filter : filters) {
    if (filter.first == "network") co_await translate_filter(view, ItemKind::network, &filter.second);
    if (filter.first == "volume") co_await translate_filter(view, ItemKind::volume, &filter.second);
    if (filter.first == "before" || filter.first == "since")
      co_await translate_filter(view, ItemKind::container, &filter.second);
  }
  call.set_filters(filters);
  // The last few of all may be none of the job's.
  const std::int64_t limit = parse_integer(call.parameter("limit")).value_or(0);
  call.set_parameter("limit", "");
  if (limit > 0) call.set_parameter("all", "1");
  Json entries = co_await engine->engine().get(call.target());
  const std::map<std::string, SeenItem> seen = co_await listable(view, ItemKind::container, false);
  keep_listable(entries, seen);
  Json shown = Json::array();
  if (!entries.is_array()) co_return shown;
  for (Json& entry : entries) {
    show_asked_ports(entry);
    if ((limit <= 0 || std::ssize(shown) < limit) &&
        matches_name(names, seen.at(json_string(entry, "Id", json_string(entry, "Name")))) && publishes(ports, entry))
      shown.push_back(std::move(entry));
  }
  co_return shown;
}

Task<Json> list_named(JobEngine* engine, ItemKind kind, ApiCall call) {
  Filters filters = call.filters();
  const std::vector<std::string> names = take_filter(filters, "name");
  const bool is_asked_by_name = !names.empty() || filters.contains("id");
  call.set_filters(filters);
  Json reply = co_await engine->engine().get(call.target());
  std::map<std::string, SeenItem> seen = co_await listable(&engine->view(), kind, is_asked_by_name);
  std::erase_if(seen, [&names](const auto& each) { return !matches_name(names, each.second); });
  keep_listable(reply.is_object() ? array_field(reply, "Volumes") : reply, seen);
  co_return reply;
}

Task<> narrow_info(EngineView* view, Json* info) {
  const std::map<std::string, SeenItem> seen = co_await listable(view, ItemKind::container, false);
  std::map<std::string, std::size_t> counts;
  for (const auto& each : seen) ++counts[json_string(each.second.entry, "State")];
  set_field(*info, "Containers", seen.size());
  set_field(*info, "ContainersRunning", counts["running"]);
  set_field(*info, "ContainersPaused", counts["paused"]);
  set_field(*info, "ContainersStopped", seen.size() - counts["running"] - counts["paused"]);
}

Task<> narrow_disk_usage(EngineView* view, Json* usage) {
  const std::map<std::string, SeenItem> containers = co_await listable(view, ItemKind::container, false);
  const std::map<std::string, SeenItem> volumes = co_await listable(view, ItemKind::volume, false);
  keep_listable(array_field(*usage, "Containers"), containers);
  keep_listable(array_field(*usage, "Volumes"), volumes);
  narrow_summary(*usage, "ContainerUsage", containers);
  narrow_summary(*usage, "VolumeUsage", volumes);
}

Task<> narrow_network(EngineView* view, Json* network) {
  if (json_object(*network, "Containers").empty()) co_return;
  const std::map<std::string, SeenItem> seen = co_await listable(view, ItemKind::container, false);
  std::erase_if(object_field(*network, "Containers").get_ref<Json::object_t&>(),
                [&seen](const auto& guest) { return !seen.contains(guest.first); });
}

bool shows_event(const EngineView& view, const Claims& claims, const Json& event) {
  const std::string type = json_string(event, "Type");
  const Json& actor = json_object(event, "Actor");
  // A container's attributes hold its labels.
  const StringMap attributes = json_string_map(actor, "Attributes");
  if (type == "container") return view.shows_containers_of(view.standing_of(attributes, claims));
  if (type != "network" && type != "volume") return true;
  if (attributes.contains("container")) return view.has_noted(ItemKind::container, attributes.at("container"));
  return type == "network" ? view.has_noted(ItemKind::network, value_or_empty(attributes, "name"))
                           : view.has_noted(ItemKind::volume, json_string(actor, "ID"));
}

}  // namespace harrier::container
