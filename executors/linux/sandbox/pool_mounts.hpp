#pragma once

#include <optional>

#include "base/os/files.hpp"

namespace harrier::executors {

/// Opens an absolute path, through no link that anyone but root could have made. With a type, it creates what is
/// missing. Throws Error.
Fd reach_safely(const fs::path& path, std::optional<fs::file_type> create_as);
/// With the mounts below it. `name` is for the Error.
void make_read_only(const Fd& mount, const fs::path& name);

}  // namespace harrier::executors
