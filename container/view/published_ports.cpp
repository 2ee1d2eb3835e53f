#include "container/view/published_ports.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "container/engine/engine_items.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

constexpr std::string_view ports_label = "harrier.ports";

/// Zero if the engine is to choose. Of a range, the first.
std::uint16_t fixed_port_of(const Json& binding) {
  const std::string text = json_string(binding, "HostPort");
  const std::int64_t number = parse_integer(text.substr(0, text.find('-'))).value_or(0);
  return number > 0 && number <= 65535 ? static_cast<std::uint16_t>(number) : 0;
}

Json asked_bindings(const Json& labels) {
  const Json asked = try_parse_json(json_string(labels, ports_label)).value_or(Json());
  return asked.is_object() ? asked : Json::object();
}

/// As the engine would show one binding.
std::pair<std::string, std::int64_t> shown_binding(const Json& asked, std::int64_t host_port) {
  const std::string address = json_string(asked, "HostIp");
  const std::uint16_t fixed = fixed_port_of(asked);
  if (fixed == 0) return {"127.0.0.1", host_port};
  return {address.empty() ? "0.0.0.0" : address, fixed};
}

std::string port_key_of(const Json& listed) {
  return fmt::format("{}/{}", json_integer(listed, "PrivatePort"), json_string(listed, "Type"));
}

void show_in_entry(Json& entry, const Json& asked) {
  Json shown = Json::array();
  for (Json port : json_array(entry, "Ports")) {
    const std::int64_t host_port = json_integer(port, "PublicPort");
    const Json& bindings = json_array(asked, port_key_of(port));
    if (host_port == 0 || bindings.empty()) {
      shown.push_back(port);
      continue;
    }
    for (const Json& binding : bindings) {
      const auto [address, number] = shown_binding(binding, host_port);
      port.update({{"IP", address}, {"PublicPort", number}});
      shown.push_back(port);
    }
  }
  entry["Ports"] = std::move(shown);
}

void show_in_description(Json& details, const Json& asked) {
  for (const auto& port : asked.items()) {
    object_field(object_field(details, "HostConfig"), "PortBindings")[port.key()] = port.value();
    const Json& actual = json_array(json_object(json_object(details, "NetworkSettings"), "Ports"), port.key());
    if (actual.empty()) continue;
    Json shown = Json::array();
    for (const Json& binding : port.value()) {
      const auto [address, number] = shown_binding(binding, json_integer(actual.front(), "HostPort"));
      shown.push_back({{"HostIp", address}, {"HostPort", std::to_string(number)}});
    }
    details["NetworkSettings"]["Ports"][port.key()] = std::move(shown);
  }
}

}  // namespace

void make_ports_private(Json& request) {
  if (json_object(json_object(request, "HostConfig"), "PortBindings").empty()) return;
  Json asked = Json::object();
  for (const auto& port : object_field(object_field(request, "HostConfig"), "PortBindings").items()) {
    Json& bindings = port.value();
    if (!bindings.is_array() || port.key().ends_with("/sctp") ||
        std::all_of(bindings.begin(), bindings.end(), [](const Json& each) { return fixed_port_of(each) == 0; }))
      continue;
    asked[contains(port.key(), "/") ? port.key() : port.key() + "/tcp"] = bindings;
    bindings = Json::array({Json{{"HostIp", "127.0.0.1"}, {"HostPort", ""}}});
  }
  if (!asked.empty()) object_field(request, "Labels")[std::string(ports_label)] = dump_json(asked);
}

bool show_asked_ports(Json& container) {
  const bool is_description = container.contains("Config") && container["Config"].is_object();
  const Json asked = asked_bindings(json_object(is_description ? container["Config"] : container, "Labels"));
  if (asked.empty()) return false;
  (is_description ? show_in_description : show_in_entry)(container, asked);
  return true;
}

std::map<JobPort, std::uint16_t> forwardings_of(const Json& entry) {
  const Json asked = asked_bindings(json_object(entry, "Labels"));
  std::map<JobPort, std::uint16_t> forwardings;
  for (const Json& port : json_array(entry, "Ports")) {
    const auto host_port = static_cast<std::uint16_t>(json_integer(port, "PublicPort"));
    for (const Json& binding : json_array(asked, port_key_of(port))) {
      if (host_port != 0 && fixed_port_of(binding) != 0)
        forwardings[{fixed_port_of(binding), json_string(port, "Type") == "udp"}] = host_port;
    }
  }
  return forwardings;
}

void PublishedPorts::admit(Json& request) {
  // An engine on TCP may publish on another machine.
  const std::string address = engine_.host().address();
  const bool is_here =
      address.starts_with('/') || address.starts_with("tcp://localhost:") || address.starts_with("tcp://127.");
  if (engine_.ports == nullptr || !is_here) return;
  make_ports_private(request);
  if (json_object(request, "Labels").contains(ports_label)) needed_.set();
}

Task<> PublishedPorts::after_start(std::string id) {
  if (engine_.ports == nullptr) co_return;
  const StringMap failures = co_await update();
  // Ports that the engine chose are servers of the host's like any other.
  co_await engine_.ports->refresh();
  if (!failures.contains(id)) co_return;
  co_await engine_.engine().post("/containers/" + id + "/kill");
  throw EngineRefusal(500, "driver failed programming external connectivity: " + failures.at(id));
}

Task<> PublishedPorts::after_stop() {
  if (!forwarded_.empty()) co_await update();
}

Task<StringMap> PublishedPorts::update() {
  const Mutex::Turn turn = co_await updating_.lock();
  StringMap failures;
  if (!has_any()) co_return failures;
  std::string label = fmt::format("{}={}", job_label, engine_.id());
  const std::vector<Item> containers = co_await list_items(&engine_.engine(), ItemKind::container, std::move(label));
  std::vector<std::pair<JobPort, Forwarding>> wanted;
  for (const Item& container : containers) {
    const std::string state = json_string(container.entry, "State");
    if (state != "running" && state != "paused") continue;
    for (const auto& each : forwardings_of(container.entry))
      wanted.emplace_back(each.first, Forwarding{container.id, each.second});
  }
  const std::vector<std::pair<JobPort, Forwarding>> earlier(forwarded_.begin(), forwarded_.end());
  for (const std::pair<JobPort, Forwarding>& each : earlier) {
    if (std::erase(wanted, each) != 0) continue;
    forwarded_.erase(each.first);
    co_await engine_.ports->withdraw(each.first);
  }
  for (const std::pair<JobPort, Forwarding>& each : wanted) {
    const std::string attempt = fmt::format("Bind for 0.0.0.0:{} failed: ", each.first.number);
    if (forwarded_.contains(each.first)) {
      failures[each.second.container] = attempt + "port is already allocated";
      continue;
    }
    try {
      co_await engine_.ports->forward(each.first, each.second.host_port);
      forwarded_.insert(each);
    } catch (const Error&) {
      failures[each.second.container] = attempt + "address already in use";
    }
  }
  co_return failures;
}

Task<> PublishedPorts::watch() {
  co_await needed_.wait();
  for (;;) {
    try {
      co_await follow_events();
    } catch (const Error&) {
      // The engine may be starting again.
    }
    co_await sleep_for(std::chrono::seconds(1));
  }
}

Task<> PublishedPorts::follow_events() {
  const Json filters{{"label", Json::array({fmt::format("{}={}", job_label, engine_.id())})},
                     {"event", Json::array({"start", "die"})}};
  EngineRequest request{.path = "/events?filters=" + percent_encode(dump_json(filters))};
  const std::unique_ptr<EngineReply> events = co_await engine_.engine().open(std::move(request));
  for (;;) {
    co_await update();
    const std::string line = co_await events->read_line();
    if (line.empty()) co_return;
    // The engine sends word of an end before its list shows it.
    const std::string id = json_string(json_object(try_parse_json(line).value_or(Json()), "Actor"), "ID");
    try {
      co_await engine_.engine().get("/containers/" + id + "/json");
    } catch (const EngineRefusal&) {
      // It has been removed.
    }
  }
}

}  // namespace harrier::container
