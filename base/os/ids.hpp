#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

// The numbers by which the operating system knows users, processes and rights.
namespace harrier {

using UserId = std::uint32_t;
using GroupId = std::uint32_t;
using ProcessId = int;
/// As in 0755.
using FileMode = std::uint32_t;

struct FileOwner {
  UserId user = 0;
  GroupId group = 0;
};

/// Of what a link leads to. Nothing if that cannot be examined.
std::optional<FileOwner> owner_of(const std::filesystem::path& path);

}  // namespace harrier
