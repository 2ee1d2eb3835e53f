#include "supervisor/pool_mounts.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace harrier::supervisor {

PoolMounts::PoolMounts(std::vector<executors::PoolMount> mounts, const std::vector<fs::path>& needed,
                       executors::Sandbox* sandbox)
    : sandbox_(*sandbox) {
  std::ranges::sort(mounts, {}, &executors::PoolMount::path);
  for (const executors::PoolMount& mount : mounts) {
    const auto lies_in_it = [&mount](const fs::path& path) { return is_within(path, mount.source); };
    const auto meets_it = [&](const executors::PoolMount& other) {
      return lies_in_it(other.path) || is_within(mount.source, other.path);
    };
    // Otherwise a job could change it by the host's own path.
    const bool guards_source =
        mount.read_only && std::ranges::none_of(needed, lies_in_it) && std::ranges::none_of(mounts, meets_it);
    try {
      held_.push_back({mount, sandbox_.open_mount_source(mount.source), guards_source});
    } catch (const Error& error) {
      throw Error("This job cannot have its mount of {}: {}", mount.source.string(), error.what());
    }
  }
}

void PoolMounts::show(std::vector<container::PrivateFolder>& folders, const link::Remarks& remarks) const {
  for (const auto& [mount, source, guards_source] : held_) {
    try {
      sandbox_.mount(source, mount.path, mount.read_only);
    } catch (const Error& error) {
      throw Error("This job cannot have its mount at {}: {}", mount.path.string(), error.what());
    }
    folders.insert(folders.begin(), {mount.path, mount.source, {}, mount.read_only});
    const bool is_open = mount.read_only && !guards_source && mount.source != mount.path;
    remarks({fmt::format("{} is mounted{}{}", mount.path.string(), mount.read_only ? " read-only" : "",
                         is_open ? ", but its source is not, since the job needs a part of that" : "")});
  }
  // Last, since a writable mount of a part would inherit this.
  for (const auto& [mount, source, guards_source] : held_) {
    std::error_code hidden;
    if (!guards_source || !fs::exists(mount.source, hidden)) continue;
    sandbox_.mount(source, mount.source, true);
    folders.insert(folders.begin(), {mount.source, mount.source, {}, true});
  }
}

}  // namespace harrier::supervisor
