#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "executors/linux/sandbox/device_filter.hpp"
#include "executors/linux/sandbox/own_cgroups.hpp"

namespace harrier::executors {

/// What a new process needs to enter a job's cgroup.
struct CgroupFiles {
  /// The folder in the v2 tree, if there is one.
  Fd v2;
  /// The `tasks` file in each v1 tree.
  std::vector<Fd> v1;
};

/// One job's cgroup: a folder below this process's own, so that outer limits still hold, in each tree that is needed.
/// Whatever changes something throws Error.
class JobCgroup {
 public:
  JobCgroup(OwnCgroups own, std::string name);

  /// Every folder that it may come to have, for a record that is written before any exists.
  std::vector<fs::path> possible_folders() const;
  const CgroupFiles& files() const { return files_; }

  /// Makes a folder that holds all of the job's processes. Returns "v1" or "v2".
  std::string_view create();
  /// Returns how: "BPF" or "cgroup v1".
  std::string_view deny(const std::vector<DeviceNumber>& devices);
  /// Swap included.
  void limit_memory(std::uint64_t bytes);
  void limit_cpus(double cpus);
  void limit_processes(int count);
  void pin_to(std::string_view cpus, std::string_view memory_nodes);
  /// Throws what a limit by this controller would for want of it, and changes nothing.
  void check_controller(std::string_view controller) const;

  /// These count from the start, and are zero without the limit.
  std::int64_t killed_for_memory() const;
  std::int64_t refused_forks() const;
  std::int64_t throttled_periods() const;

 private:
  fs::path v1_folder(std::string_view controller);
  fs::path controlled_folder(std::string_view controller);
  std::int64_t counter(std::string_view controller, std::string_view file, std::string_view name) const;

  OwnCgroups own_;
  std::string name_;
  CgroupFiles files_;
  std::map<std::string, fs::path, std::less<>> controlled_;
};

}  // namespace harrier::executors
