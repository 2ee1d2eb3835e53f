#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "worker/commands/long_work.hpp"

namespace harrier::worker {

/// The files that hashFiles() would read, in its order. Throws Error.
std::vector<fs::path> files_to_hash(const fs::path& workspace, std::vector<std::string> arguments);

/// hashFiles(), with the official runner's digest: the key of every cache depends on it. Throws Error.
std::string hash_files(const fs::path& workspace, const std::vector<std::string>& arguments,
                       LongWork work = LongWork());

}  // namespace harrier::worker
