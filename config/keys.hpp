#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace harrier::config {

/// A key of the configuration file. All but its name is Markdown, for docs/reference.md.
struct Key {
  std::string name;
  std::string type;
  /// What holds when the key is left out.
  std::string fallback;
  std::string meaning;
};

struct Table {
  /// As in "pool.slurm"; empty for the file's top level.
  std::string name;
  std::string introduction;
  std::string example;
  std::vector<Key> keys;
};

/// The reader accepts these keys and no others, and the reference page lists them, so the two cannot part.
const std::vector<Table>& all_tables();
std::vector<std::string> key_names_of(std::string_view table);
/// Whether only Linux can do what the key asks. Any system can honour a feature that `is_off`.
bool needs_linux(std::string_view table, std::string_view key, bool is_off);

}  // namespace harrier::config
