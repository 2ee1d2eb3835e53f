#include "container/requests/request_fields.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text/json.hpp"

namespace harrier::container {
namespace {

Json& field_like(Json& object, const std::string& name, Json empty) {
  Json value = take_field(object, name);
  if (!value.is_null() && value.type() != empty.type()) throw Error("{} must be a JSON {}", name, empty.type_name());
  return object[name] = value.is_null() ? std::move(empty) : std::move(value);
}

}  // namespace

Json& object_field(Json& object, const std::string& name) {
  return field_like(object, name, Json::object());
}

Json& array_field(Json& object, const std::string& name) {
  return field_like(object, name, Json::array());
}

void set_field(Json& object, const std::string& name, Json value) {
  take_field(object, name);
  object[name] = std::move(value);
}

Json take_field(Json& object, std::string_view name) {
  if (!object.is_object()) throw Error("what holds {} must be a JSON object", name);
  Json value;
  for (auto member = object.begin(); member != object.end();) {
    if (iequals(member.key(), name)) {
      if (value.is_null()) value = std::move(member.value());
      member = object.erase(member);
    } else {
      ++member;
    }
  }
  return value;
}

std::optional<std::string> find_variable(const Json& request, std::string_view name) {
  std::optional<std::string> last;
  for (const std::string& entry : json_strings(request, "Env")) {
    if (const auto pair = split_once(entry, "="); pair && pair->first == name) last = pair->second;
  }
  return last;
}

void set_variable(Json& request, std::string_view name, std::string_view value) {
  auto& entries = array_field(request, "Env").get_ref<Json::array_t&>();
  std::erase_if(entries, [name](const Json& entry) {
    const std::string text = json_text(entry);
    return text.substr(0, text.find('=')) == name;
  });
  entries.emplace_back(fmt::format("{}={}", name, value));
}

void offer_variables(Json& request, const StringMap& variables) {
  for (const auto& [name, value] : variables) {
    if (!find_variable(request, name)) set_variable(request, name, value);
  }
}

bool has_mount_at(const Json& host_config, std::string_view target) {
  const auto is_target = [target](std::string_view path) {
    return path.substr(0, path.find_last_not_of('/') + 1) == target;
  };
  for (const std::string& bind : json_strings(host_config, "Binds")) {
    if (const std::vector<std::string_view> parts = split(bind, ':'); parts.size() > 1 && is_target(parts[1]))
      return true;
  }
  return json_object(host_config, "Tmpfs").contains(target) ||
         std::ranges::any_of(json_array(host_config, "Mounts"),
                             [&](const Json& mount) { return is_target(json_string(mount, "Target")); });
}

void add_mount(Json& host_config, const std::string& source, const std::string& target, bool read_only) {
  if (has_mount_at(host_config, target)) return;
  array_field(host_config, "Mounts")
      .push_back({{"Type", "bind"}, {"Source", source}, {"Target", target}, {"ReadOnly", read_only}});
}

}  // namespace harrier::container
