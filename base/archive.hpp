#pragma once

#include <cstdint>
#include <stop_token>

#include "base/os/files.hpp"

namespace harrier {

inline constexpr std::uint64_t max_unpacked_bytes = std::uint64_t{8} << 30;
inline constexpr std::uint64_t max_archive_entries = 1'000'000;

/// Unpacks a zip file, or a tar file, gzipped or not, that has exactly one top folder, with that folder's content going
/// into `destination`. An entry that would land outside it, or that is a device, is an Error.
void unpack_archive(int archive_fd, const fs::path& destination, const std::stop_token& stop);

/// Writes to `output_fd` the file at `path` below the top folder of a tar file, which may be packed with gzip or xz.
/// Returns that folder's name; nothing if there is no such file.
std::optional<std::string> extract_file(int archive_fd, std::string_view path, int output_fd);

/// Puts what each link under `folder` leads to in its place. A link that leads nowhere, outside or in a circle stays.
void replace_links(const fs::path& folder);

/// A zip archive of one file.
std::string zip_one_file(const std::string& name, std::string_view content);

}  // namespace harrier
