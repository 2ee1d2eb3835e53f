#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"

// The readers are as lenient as .NET's: names ignore case, null means absent, and numbers and booleans may come
// as strings. A value of another kind gives the fallback.
namespace harrier {

inline constexpr int max_json_depth = 512;

/// Skips a BOM. Nothing if the text is not JSON, or nests deeper than max_json_depth.
std::optional<Json> try_parse_json(std::string_view text);
/// Throws an Error that names `what` and never quotes the text, which may hold secrets.
Json parse_json(std::string_view text, std::string_view what);
/// Never throws: ill-formed UTF-8 becomes U+FFFD. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

/// Null if `object` is not an object or has no such member.
const Json& json_member(const Json& object, std::string_view name);
/// An empty array unless the member is an array.
const Json& json_array(const Json& object, std::string_view name);
/// An empty object unless the member is an object.
const Json& json_object(const Json& object, std::string_view name);
std::string json_string(const Json& object, std::string_view name, std::string_view fallback = {});
std::int64_t json_integer(const Json& object, std::string_view name, std::int64_t fallback = 0);
bool json_bool(const Json& object, std::string_view name, bool fallback = false);
std::vector<std::string> json_strings(const Json& object, std::string_view name);
StringMap json_string_map(const Json& object, std::string_view name);

/// A string as it is; a number or boolean as its text; anything else as the empty string.
std::string json_text(const Json& value);

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace harrier
