#include "container/requests/flag_values.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text/json.hpp"

namespace harrier::container {
namespace {

constexpr double largest_number = 9e18;

/// Takes the number at the start of `text`.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  text.remove_prefix(digits.size());
  return number;
}

/// `a=1,"b=2,3",c` as pairs, with the keys in lower case.
std::vector<std::pair<std::string, std::optional<std::string>>> fields_of(std::string_view text) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == ',' && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += c;
    }
  }
  std::vector<std::pair<std::string, std::optional<std::string>>> pairs;
  for (const std::string& field : fields) {
    const auto pair = split_once(field, "=");
    pairs.emplace_back(to_lower(pair ? pair->first : field), std::nullopt);
    if (pair) pairs.back().second = pair->second;
  }
  return pairs;
}

void set_pair(Json& object, std::string_view text) {
  const auto [key, value] = split_once(text, "=").value_or(std::pair(text, ""));
  object[std::string(key)] = value;
}

std::pair<std::int64_t, std::int64_t> port_range(std::string_view text) {
  const auto [first, last] = split_once(text, "-").value_or(std::pair(text, text));
  const std::pair range(parse_integer(first).value_or(-1), parse_integer(last).value_or(-1));
  if (range.first < 0 || range.second < range.first || range.second > 65535)
    throw Error("'{}' is no port or range of ports; write [[ADDRESS:]HOST_PORT:]PORT[/PROTOCOL]", text);
  return range;
}

/// Removes what follows the last colon, and the colon.
std::string_view take_last_field(std::string_view& text) {
  const std::size_t colon = text.rfind(':');
  const std::string_view field = text.substr(colon + 1);
  text = text.substr(0, colon == std::string_view::npos ? 0 : colon);
  return field;
}

}  // namespace

bool parse_switch(std::string_view text) {
  const std::string lower = to_lower(text);
  if (lower == "true" || lower == "t" || lower == "1") return true;
  if (lower == "false" || lower == "f" || lower == "0") return false;
  throw Error("write true or false");
}

std::int64_t parse_whole_number(std::string_view text) {
  const std::optional<std::int64_t> number = parse_integer(text);
  if (!number) throw Error("write a whole number");
  return *number;
}

double parse_decimal(std::string_view text) {
  const std::optional<double> number = take_number(text);
  if (!number || !text.empty() || *number > 1e9) throw Error("write a number, such as 1.5");
  return *number;
}

std::int64_t parse_bytes(std::string_view text) {
  if (text == "-1") return -1;
  std::optional<double> number = take_number(text);
  std::string unit = to_lower(trim(text));
  const std::size_t power = unit.empty() ? std::string_view::npos : std::string_view("kmgtp").find(unit[0]);
  if (power != std::string_view::npos) unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  for (std::size_t step = 0; number && step < power + 1; ++step) *number *= 1024;
  if (!number || (!unit.empty() && unit != "b") || *number > largest_number)
    throw Error("write a size, such as 512m or 16g");
  return static_cast<std::int64_t>(*number);
}

std::int64_t parse_nanoseconds(std::string_view text) {
  static const std::map<std::string_view, double> units{{"ns", 1},  {"us", 1e3}, {"µs", 1e3},  {"ms", 1e6},
                                                        {"s", 1e9}, {"m", 6e10}, {"h", 3.6e12}};
  if (text == "0") return 0;
  double total = 0;
  do {
    const std::optional<double> number = take_number(text);
    const auto unit = units.find(text.substr(0, text.find_first_of("0123456789.")));
    if (!number || unit == units.end() || total + *number * unit->second > largest_number)
      throw Error("write a time with its unit, such as 10s or 1m30s");
    total += *number * unit->second;
    text.remove_prefix(unit->first.size());
  } while (!text.empty());
  return static_cast<std::int64_t>(total);
}

Json parse_gpus(std::string_view text) {
  Json request = Json::object();
  std::vector<std::string> capabilities;
  for (const auto& [key, value] : fields_of(text)) {
    if (!value || key == "count") {
      const std::string count = value.value_or(key);
      if (count != "all" && !parse_integer(count)) throw Error("write all, a count, or device=ID");
      request["Count"] = parse_integer(count).value_or(-1);
    } else if (key == "device") {
      request["DeviceIDs"] = split_list(*value);
    } else if (key == "driver") {
      request["Driver"] = *value;
    } else if (key == "capabilities") {
      capabilities = split_list(*value);
    } else if (key == "options") {
      for (const std::string& option : split_list(*value)) set_pair(request["Options"], option);
    } else {
      throw Error("'{}' is none of count, device, driver, capabilities and options", key);
    }
  }
  if (request.contains("Count") && request.contains("DeviceIDs"))
    throw Error(R"(give a count or devices, not both; a list of devices needs quotes: "\"device=0,1\"")");
  if (!request.contains("Count") && !request.contains("DeviceIDs")) request["Count"] = 1;
  capabilities.emplace_back("gpu");
  request["Capabilities"].push_back(capabilities);
  return request;
}

Json parse_device(std::string_view text) {
  std::vector<std::string_view> parts = split(text, ':');
  std::string_view rights = "rwm";
  if (parts.size() > 1 && !parts.back().empty() && parts.back().find_first_not_of("rwm") == std::string_view::npos) {
    rights = parts.back();
    parts.pop_back();
  }
  if (parts.size() > 2 || !parts.front().starts_with('/') || !parts.back().starts_with('/'))
    throw Error("write /dev/NAME[:/dev/NAME][:rwm], or a CDI name such as vendor.com/gpu=0");
  return {{"PathOnHost", parts.front()}, {"PathInContainer", parts.back()}, {"CgroupPermissions", rights}};
}

Json parse_ulimit(std::string_view text) {
  const auto pair = split_once(text, "=");
  if (!pair) throw Error("write NAME=SOFT[:HARD], such as memlock=-1");
  const auto [soft, hard] = split_once(pair->second, ":").value_or(std::pair(pair->second, pair->second));
  return {{"Name", pair->first}, {"Soft", parse_whole_number(soft)}, {"Hard", parse_whole_number(hard)}};
}

Json parse_mount(std::string_view text) {
  static const StringMap texts{{"type", "/Type"},
                               {"source", "/Source"},
                               {"src", "/Source"},
                               {"target", "/Target"},
                               {"dst", "/Target"},
                               {"destination", "/Target"},
                               {"consistency", "/Consistency"},
                               {"bind-propagation", "/BindOptions/Propagation"},
                               {"volume-subpath", "/VolumeOptions/Subpath"},
                               {"image-subpath", "/ImageOptions/Subpath"},
                               {"volume-driver", "/VolumeOptions/DriverConfig/Name"}};
  static const StringMap switches{{"readonly", "/ReadOnly"},
                                  {"ro", "/ReadOnly"},
                                  {"bind-nonrecursive", "/BindOptions/NonRecursive"},
                                  {"bind-create-src", "/BindOptions/CreateMountpoint"},
                                  {"volume-nocopy", "/VolumeOptions/NoCopy"}};
  static const StringMap recursions{{"enabled", ""},
                                    {"disabled", "NonRecursive"},
                                    {"writable", "ReadOnlyNonRecursive"},
                                    {"readonly", "ReadOnlyForceRecursive"}};
  Json mount{{"Type", "volume"}};
  for (const auto& [key, value] : fields_of(text)) {
    if (switches.contains(key)) {
      mount[Json::json_pointer(switches.at(key))] = parse_switch(value.value_or("true"));
    } else if (value && texts.contains(key)) {
      mount[Json::json_pointer(texts.at(key))] = key == "type" ? to_lower(*value) : *value;
    } else if (key == "bind-recursive" && recursions.contains(value.value_or(""))) {
      if (*value != "enabled") mount["BindOptions"][recursions.at(*value)] = true;
    } else if (value && key == "volume-opt") {
      set_pair(mount["VolumeOptions"]["DriverConfig"]["Options"], *value);
    } else if (value && key == "volume-label") {
      set_pair(mount["VolumeOptions"]["Labels"], *value);
    } else if (value && key == "tmpfs-size") {
      mount["TmpfsOptions"]["SizeBytes"] = parse_bytes(*value);
    } else if (unsigned mode = 0;
               value && key == "tmpfs-mode" &&
               std::from_chars(value->data(), value->data() + value->size(), mode, 8).ec == std::errc()) {
      mount["TmpfsOptions"]["Mode"] = mode;
    } else {
      throw Error("'{}' is no field of a mount, or lacks its value", key);
    }
  }
  if (!mount.contains("Target")) throw Error("add target=PATH");
  return mount;
}

void add_ports(std::string_view text, bool publish, Json& request) {
  auto [rest, given_protocol] = split_once(trim(text), "/").value_or(std::pair(trim(text), "tcp"));
  const std::string protocol = to_lower(given_protocol);
  if (protocol != "tcp" && protocol != "udp" && protocol != "sctp") throw Error("the protocol is tcp, udp or sctp");
  const auto [first, last] = port_range(publish ? take_last_field(rest) : std::exchange(rest, {}));
  const std::string_view outer = take_last_field(rest);
  const std::string_view address =
      rest.starts_with('[') && rest.ends_with(']') ? rest.substr(1, rest.size() - 2) : rest;
  const auto [outer_first, outer_last] = outer.empty() ? std::pair(first, last) : port_range(outer);
  if (first != last && outer_last - outer_first != last - first) throw Error("the two ranges differ in length");
  for (std::int64_t port = first; port <= last; ++port) {
    const std::string key = fmt::format("{}/{}", port, protocol);
    request["ExposedPorts"][key] = Json::object();
    if (!publish) continue;
    const std::string host_port =
        outer.empty() || first == last ? std::string(outer) : std::to_string(outer_first + port - first);
    request["HostConfig"]["PortBindings"][key].push_back({{"HostIp", address}, {"HostPort", host_port}});
  }
}

void add_volume(std::string_view text, Json& request) {
  const std::vector<std::string_view> parts = split(text, ':');
  const bool is_anonymous = parts.size() == 1 || (parts.size() == 2 && (parts[1] == "ro" || parts[1] == "rw"));
  if (parts.size() > 3 || parts[0].empty() || !parts[is_anonymous ? 0 : 1].starts_with('/'))
    throw Error("write [SOURCE:]/TARGET[:OPTIONS], with an absolute target");
  if (!is_anonymous) {
    request["HostConfig"]["Binds"].push_back(text);
  } else if (parts.back() == "ro") {
    request["HostConfig"]["Mounts"].push_back({{"Type", "volume"}, {"Target", parts[0]}, {"ReadOnly", true}});
  } else {
    request["Volumes"][std::string(parts[0])] = Json::object();
  }
}

}  // namespace harrier::container
