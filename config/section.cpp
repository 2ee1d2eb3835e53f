#include "config/section.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text/unicode.hpp"
#include "config/keys.hpp"

namespace harrier::config {
namespace {

/// A number and its unit, as a count of what has the scale 1.
std::optional<double> parse_quantity(std::string_view text, const IgnoreCaseMap<double>& scales) {
  constexpr double largest = 1e18;
  double count = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
  const auto scale = scales.find(trim(std::string_view(rest, text.end())));
  if (error != std::errc() || scale == scales.end() || !(count >= 0 && count * scale->second < largest)) return {};
  return count * scale->second;
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  constexpr double year = 365 * 864e5;
  const std::optional<double> count =
      parse_quantity(trim(text), {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}});
  if (!count || *count > year) return std::nullopt;
  return Duration(static_cast<Duration::rep>(*count));
}

void Section::allow_keys_of(std::string_view table) const {
  const std::vector<std::string> known = key_names_of(table);
  for (const auto& [key, value] : table_) {
    const auto is_key = [&key = key](const std::string& name) { return iequals(name, key.str()); };
    if (std::none_of(known.begin(), known.end(), is_key)) {
      refuse(key.source(),
             fmt::format("unknown key '{}'; the nearest known key is '{}'", key.str(), nearest_word(key.str(), known)));
    }
    if (!platform().has_linux_kernel && needs_linux(table, key.str(), value.value_exact<bool>() == false))
      refuse(key.source(), fmt::format("'{}' works only on Linux; remove it on this host", key.str()));
    if (find(key.str()) != &value) refuse(key.source(), fmt::format("'{}' is set twice; keep one", key.str()));
  }
}

const toml::node* Section::find(std::string_view name) const {
  for (const auto& [key, value] : table_) {
    if (!iequals(key.str(), name)) continue;
    // Entries are compared with each other, which would take minutes for all that a file can hold.
    constexpr std::size_t most_entries = 2000;
    if ((value.is_table() ? value.as_table()->size() : value.is_array() ? value.as_array()->size() : 0) > most_entries)
      refuse(key.source(), fmt::format("'{}' has more than {} entries; give fewer", name, most_entries));
    return &value;
  }
  return nullptr;
}

std::string Section::text(std::string_view name, Check check) const {
  const toml::node* node = find(name);
  return node != nullptr ? text_of(*node, name, check) : std::string();
}

std::vector<std::string> Section::texts(std::string_view name, Check check) const {
  const toml::node* node = find(name);
  if (node == nullptr) return {};
  if (!node->is_array()) refuse(name, fmt::format("'{0}' must be a list; write {0} = [\"a\", \"b\"]", name));
  std::vector<std::string> values;
  for (const toml::node& item : *node->as_array()) values.push_back(text_of(item, name, check));
  return values;
}

fs::path Section::path(std::string_view name) const {
  const std::string value = text(name);
  // "C:\tools\new" is valid TOML, with a tab and a line break in it.
  if (contains(platform().path_separators, "\\") && without_control_characters(value) != value)
    refuse(name, fmt::format("'{}' holds a control character; {}", name, backslash_advice));
  return value.empty() ? fs::path() : absolute_path(value, file_.parent_path()).lexically_normal();
}

std::vector<fs::path> Section::paths(std::string_view name) const {
  std::vector<fs::path> all;
  for (const std::string& value : texts(name))
    all.push_back(absolute_path(value, file_.parent_path()).lexically_normal());
  return all;
}

Section Section::section(std::string_view name) const {
  static const toml::table empty;
  const toml::node* node = find(name);
  if (node != nullptr && !node->is_table()) refuse(name, fmt::format("'{0}' must be a table; write [{0}]", name));
  return {node != nullptr ? *node->as_table() : empty, file_};
}

std::vector<Section> Section::sections(std::string_view name) const {
  const toml::node* node = find(name);
  if (node == nullptr) return {};
  if (!node->is_array_of_tables()) refuse(name, fmt::format("each {0} needs double brackets; write [[{0}]]", name));
  std::vector<Section> all;
  for (const toml::node& item : *node->as_array()) all.emplace_back(*item.as_table(), file_);
  return all;
}

bool Section::boolean(std::string_view name, bool fallback) const {
  const toml::node* node = find(name);
  if (node == nullptr) return fallback;
  if (!node->is_boolean()) refuse(name, fmt::format("'{}' must be true or false, with no quotes", name));
  return node->as_boolean()->get();
}

int Section::integer(std::string_view name, int fallback, int least, int most) const {
  const toml::node* node = find(name);
  if (node == nullptr) return fallback;
  if (!node->is_integer() || node->as_integer()->get() < least || node->as_integer()->get() > most) {
    refuse(name, fmt::format("'{}' must be a whole number from {} to {}, with no quotes", name, least, most));
  }
  return static_cast<int>(node->as_integer()->get());
}

double Section::number(std::string_view name, double fallback, double least, double most) const {
  const toml::node* node = find(name);
  if (node == nullptr) return fallback;
  const std::optional<double> value = node->is_number() ? node->value<double>() : std::nullopt;
  if (!value || !(*value >= least && *value <= most)) {
    refuse(name, fmt::format("'{}' must be a number from {} to {}, with no quotes", name, least, most));
  }
  return *value;
}

std::uint64_t Section::size(std::string_view name, std::uint64_t fallback) const {
  const toml::node* node = find(name);
  if (node == nullptr) return fallback;
  if (node->value_exact<std::int64_t>() == 0) return 0;
  IgnoreCaseMap<double> scales{{"B", 1}};
  double scale = 1;
  for (const std::string prefix : {"K", "M", "G", "T"})
    scales[prefix] = scales[prefix + "B"] = scales[prefix + "i"] = scales[prefix + "iB"] = scale *= 1024;
  const std::string written(trim(node->value_or(std::string_view())));
  const std::optional<double> bytes = written == "0" ? 0 : parse_quantity(written, scales);
  if (!bytes) refuse(name, fmt::format("'{0}' takes a size with its unit; write {0} = \"512M\" or \"16G\"", name));
  return static_cast<std::uint64_t>(*bytes);
}

Duration Section::duration(std::string_view name, Duration fallback) const {
  const toml::node* node = find(name);
  if (node == nullptr) return fallback;
  const std::optional<Duration> time = parse_duration(node->value_or(std::string_view()));
  if (!time) {
    refuse(name,
           fmt::format("'{0}' takes a time of at most a year, with its unit; write {0} = \"30s\" or \"5m\"", name));
  }
  return *time;
}

std::string Section::choice(std::string_view name, const std::vector<std::string>& choices,
                            std::string_view fallback) const {
  if (!has(name)) return std::string(fallback);
  const std::string value = text(name);
  for (const std::string& each : choices) {
    if (iequals(each, value)) return each;
  }
  refuse(name, fmt::format("'{}' must be one of \"{}\"", name, join(choices, "\", \"")));
}

void Section::refuse(const toml::source_region& where, std::string_view why) const {
  throw UsageError("{}:{}:{}: {}", file_.string(), where.begin.line, where.begin.column, why);
}

void Section::refuse(std::string_view name, std::string_view why) const {
  refuse(has(name) ? find(name)->source() : table_.source(), why);
}

std::string Section::text_of(const toml::node& node, std::string_view name, Check check) const {
  if (!node.is_string()) refuse(node.source(), fmt::format("'{}' takes text; put the value in double quotes", name));
  std::string value(trim(node.as_string()->get()));
  if (const auto fault = check != nullptr ? check(value) : std::nullopt) refuse(node.source(), *fault);
  return value;
}

}  // namespace harrier::config
