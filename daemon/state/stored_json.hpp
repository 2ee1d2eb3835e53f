#pragma once

#include "base/text/json_records.hpp"
#include "daemon/state/state_folder.hpp"

// The versioned files of a state folder.
namespace harrier::daemon::stored {

inline constexpr int format_version = 1;
inline constexpr std::string_view registration_file = "registration.json";
inline constexpr std::string_view session_file = "session.json";

inline std::optional<Json> load(const fs::path& file) {
  const std::optional<std::string> text = read_file_if_present(file);
  if (!text) return std::nullopt;
  std::optional<Json> fields = try_parse_json(*text);
  const std::int64_t version = fields ? json_integer(*fields, "version") : 0;
  if (version < 1) throw DamagedFile(file, "");
  if (version > format_version) throw Error("{} was written by a newer Harrier; upgrade this one", file.string());
  return fields;
}

inline void save(const fs::path& file, Json fields, Durability durability) {
  fields["version"] = format_version;
  write_file_atomically(file, dump_json(fields, 2) + '\n', 0600, durability);
}

}  // namespace harrier::daemon::stored
