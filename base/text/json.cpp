#include "base/text/json.hpp"

#include "base/error.hpp"

namespace harrier {
namespace {

// The parser needs no stack, but copying and dumping a value do.
bool nests_too_deep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++at;
    } else if (c == '[' || c == '{') {
      if (++depth > max_json_depth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

}  // namespace

std::optional<Json> try_parse_json(std::string_view text) {
  if (nests_too_deep(text)) return std::nullopt;
  Json value = Json::parse(strip_bom(text), nullptr, false);
  if (value.is_discarded()) return std::nullopt;
  return std::make_optional<Json>(std::move(value));
}

Json parse_json(std::string_view text, std::string_view what) {
  std::optional<Json> value = try_parse_json(text);
  if (!value) throw Error("{} is not valid JSON", what);
  return std::move(*value);
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const Json& json_member(const Json& object, std::string_view name) {
  static const Json absent;
  if (!object.is_object()) return absent;
  const auto& members = object.get_ref<const Json::object_t&>();
  if (const auto exact = members.find(name); exact != members.end()) return exact->second;
  for (const auto& [key, value] : members) {
    if (iequals(key, name)) return value;
  }
  return absent;
}

const Json& json_array(const Json& object, std::string_view name) {
  static const Json empty = Json::array();
  const Json& member = json_member(object, name);
  return member.is_array() ? member : empty;
}

const Json& json_object(const Json& object, std::string_view name) {
  static const Json empty = Json::object();
  const Json& member = json_member(object, name);
  return member.is_object() ? member : empty;
}

std::string json_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() || value.is_boolean() ? value.dump() : std::string();
}

std::string json_string(const Json& object, std::string_view name, std::string_view fallback) {
  const Json& member = json_member(object, name);
  return member.is_null() || member.is_structured() ? std::string(fallback) : json_text(member);
}

std::int64_t json_integer(const Json& object, std::string_view name, std::int64_t fallback) {
  const Json& member = json_member(object, name);
  if (member.is_number_integer()) return member.get<std::int64_t>();
  const std::string text = json_text(member);
  return parse_integer(text.ends_with(".0") ? text.substr(0, text.size() - 2) : text).value_or(fallback);
}

bool json_bool(const Json& object, std::string_view name, bool fallback) {
  const std::string text = json_string(object, name);
  return iequals(text, "true") || (fallback && !iequals(text, "false"));
}

std::vector<std::string> json_strings(const Json& object, std::string_view name) {
  std::vector<std::string> strings;
  for (const Json& item : json_array(object, name)) strings.push_back(json_text(item));
  return strings;
}

StringMap json_string_map(const Json& object, std::string_view name) {
  StringMap strings;
  for (const auto& [key, value] : json_object(object, name).items()) strings[key] = json_text(value);
  return strings;
}

}  // namespace harrier
