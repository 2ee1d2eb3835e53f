#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace harrier {

inline constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";

/// These change and compare ASCII letters only; base/text/unicode.hpp has the rest.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool iequals(std::string_view left, std::string_view right);
bool istarts_with(std::string_view text, std::string_view prefix);
bool iends_with(std::string_view text, std::string_view suffix);

struct IgnoreCaseLess {
  using is_transparent = void;
  bool operator()(std::string_view left, std::string_view right) const;
};

template <typename T>
using IgnoreCaseMap = std::map<std::string, T, IgnoreCaseLess>;
using StringMap = std::map<std::string, std::string, std::less<>>;

/// The value under `key`, or the empty string.
template <typename Map>
std::string value_or_empty(const Map& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? std::string() : found->second;
}

std::string_view trim(std::string_view text);
std::string_view trim_left(std::string_view text);
std::string_view trim_right(std::string_view text);
std::string_view strip_bom(std::string_view text);
bool contains(std::string_view text, std::string_view part);
/// Whether the pattern, in which each `*` stands for any run of characters, covers the whole text.
bool matches_wildcards(std::string_view text, std::string_view pattern);

/// Every piece between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The trimmed, non-empty pieces between any of `separators`.
std::vector<std::string> split_list(std::string_view text, std::string_view separators = ",");
/// What stands before and after the first `separator`; nothing if there is none.
std::optional<std::pair<std::string_view, std::string_view>> split_once(std::string_view text,
                                                                        std::string_view separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Whether a switch in the environment is on: `1`, `true` or `$true`, in any case.
bool is_switched_on(std::string_view value);

/// The whole text as a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// The candidate that takes the fewest edits to reach from `word`, for "did you mean"; empty if there are none.
std::string nearest_word(std::string_view word, const std::vector<std::string>& candidates);

/// For people: "512 B", "1.5 MiB", "80 GiB".
std::string format_size(std::uint64_t bytes);

}  // namespace harrier
