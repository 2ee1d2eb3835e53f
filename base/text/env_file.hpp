#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace harrier {

/// A file of `NAME=VALUE` lines, as people write them for shells, Docker Compose and act.
struct EnvFile {
  struct Entry {
    std::string name;
    /// Absent for a bare `NAME=`.
    std::optional<std::string> value;
  };

  /// Takes comments, `export`, and quotes, which may span lines. Nothing is expanded.
  static EnvFile parse(std::string_view bytes);

  std::vector<Entry> entries;
  /// The numbers of the lines that are no assignment, or open a quote that is not closed. The latter are in
  /// `entries` as they are written.
  std::vector<int> faulty_lines;
};

/// A line that EnvFile reads back as just this value.
std::string env_file_line(std::string_view name, std::string_view value);

}  // namespace harrier
