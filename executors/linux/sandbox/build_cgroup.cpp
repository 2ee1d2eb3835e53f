#include "executors/linux/sandbox/build_cgroup.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "executors/linux/sandbox/job_cgroup.hpp"
#include "executors/linux/sandbox/systemd_slice.hpp"

namespace harrier::executors {
namespace {

OwnCgroups find_top_cgroups() {
  std::string memberships;
  for (const std::string& line : split_list(read_attribute("/proc/self/cgroup"), "\n"))
    memberships += line.substr(0, line.find(":/")) + ":/\n";
  return find_own_cgroups(read_attribute("/proc/self/mountinfo"), memberships);
}

}  // namespace

// A dash in a slice's name would make a level of the tree.
BuildCgroup::BuildCgroup(const fs::path& runner_folder)
    : is_slice_(host_runs_systemd()),
      name_(fmt::format("harrier_builds_{}{}", hex_encode(sha256(runner_folder.string())).substr(0, 12),
                        is_slice_ ? ".slice" : "")),
      tops_(find_top_cgroups()) {}

Task<std::string> BuildCgroup::create(Confinement limits) {
  if (is_slice_) {
    Task<> starting = run_blocking([&](const std::stop_token&) { start_slice(name_, limits); });
    co_await std::move(starting);
  } else {
    JobCgroup cgroup(tops_, name_);
    cgroup.create();
    if (limits.memory != 0) cgroup.limit_memory(limits.memory);
    if (limits.cpus != 0) cgroup.limit_cpus(limits.cpus);
    if (limits.processes != 0) cgroup.limit_processes(limits.processes);
  }
  co_return '/' + name_;
}

Task<> BuildCgroup::remove() {
  // The engine makes the parent in every tree that lacks it.
  std::vector<fs::path> folders;
  if (!tops_.v2.empty()) folders.push_back(tops_.v2 / name_);
  for (const auto& [controller, top] : tops_.v1) folders.push_back(top / name_);
  try {
    if (is_slice_) {
      Task<> stopping = run_blocking([this](const std::stop_token&) { stop_slice(name_); });
      co_await std::move(stopping);
    }
    Task<bool> ending = end_processes_in(std::move(folders), std::chrono::seconds(10));
    const bool ended = co_await std::move(ending);
    if (!ended) log_warning("processes of a Docker build cannot be killed; see the cgroup {}", name_);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace harrier::executors
