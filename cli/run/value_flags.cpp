#include "cli/run/value_flags.hpp"

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "base/text/env_file.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"

namespace harrier::cli {
namespace {

constexpr std::size_t max_value_bytes = 48 << 10;
constexpr std::size_t max_values_file_bytes = 4 << 20;

std::string read_flags_file(std::string_view flag, const std::string& file) {
  try {
    return read_file(file, max_values_file_bytes);
  } catch (const Error& error) {
    throw UsageError("{}: {}", flag, error.what());
  }
}

std::pair<std::string, std::string> split_pair(std::string_view flag, std::string_view pair) {
  const auto parts = split_once(pair, "=");
  if (!parts || parts->first.empty()) throw UsageError("{} takes NAME=VALUE", flag);
  return {std::string(parts->first), std::string(parts->second)};
}

void add_value(std::string_view source, const std::string& name, std::string value,
               IgnoreCaseMap<std::string>& values) {
  if (to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos)
    throw UsageError("{} takes NAME=VALUE, with only letters, digits, _ and - in the name", source);
  if (value.size() > max_value_bytes) throw UsageError("{} {}: the limit is 48 KiB", source, name);
  values[name] = std::move(value);
}

}  // namespace

StringMap read_inputs(const std::vector<std::string>& pairs) {
  IgnoreCaseMap<std::string> values;
  for (const std::string& pair : pairs) {
    auto [name, value] = split_pair("--input", pair);
    values[name] = std::move(value);
  }
  return {values.begin(), values.end()};
}

StringMap read_values(std::string_view flag, const std::vector<std::string>& files,
                      const std::vector<std::string>& pairs) {
  IgnoreCaseMap<std::string> values;
  const std::string file_flag = fmt::format("{}-file", flag);
  for (const std::string& file : files) {
    const EnvFile read = EnvFile::parse(read_flags_file(file_flag, file));
    if (!read.faulty_lines.empty())
      throw UsageError("{}:{}: write NAME=VALUE, and close each quote", file, read.faulty_lines.front());
    for (const EnvFile::Entry& entry : read.entries)
      add_value(file_flag + ' ' + file, entry.name, entry.value.value_or(""), values);
  }
  for (const std::string& pair : pairs) {
    auto [name, value] = split_pair(flag, pair);
    add_value(flag, name, std::move(value), values);
  }
  return {values.begin(), values.end()};
}

std::string read_event_file(const std::string& file) {
  std::string text = decode_text_file(read_flags_file("--event-path", file));
  if (!try_parse_json(text).value_or(Json()).is_object())
    throw UsageError("--event-path: {} is not a JSON object; give the event's payload, as GitHub sends it", file);
  return text;
}

}  // namespace harrier::cli
