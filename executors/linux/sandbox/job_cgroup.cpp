#include "executors/linux/sandbox/job_cgroup.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier::executors {
namespace {

/// Where the processes of Harrier's own v2 cgroup go, since one that hands controllers down may hold none.
constexpr std::string_view own_leaf = "harrier-runner";
constexpr int cpu_period_microseconds = 100'000;

void make_cgroup(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) throw_errno("create the cgroup " + folder.string());
}

bool lists(const fs::path& file, std::string_view word) {
  return std::ranges::count(split_list(read_attribute(file), " \n"), word) != 0;
}

void move_processes_to_leaf(const fs::path& cgroup) {
  make_cgroup(cgroup / own_leaf);
  // Another round catches the children that were forked meanwhile.
  for (int round = 0; round < 10; ++round) {
    const std::vector<std::string> pids = split_list(read_attribute(cgroup / "cgroup.procs"), "\n");
    if (pids.empty()) return;
    for (const std::string& pid : pids) {
      try {
        write_control(cgroup / own_leaf / "cgroup.procs", pid);
      } catch (const Error&) {
        continue;  // It has ended.
      }
    }
  }
  throw Error("the cgroup {} holds processes that cannot be moved into a child of it", cgroup.string());
}

void hand_down(const fs::path& cgroup, std::string_view controller) {
  if (lists(cgroup / "cgroup.subtree_control", controller)) return;
  const bool is_top = !is_file(cgroup / "cgroup.type");
  if (!is_top) move_processes_to_leaf(cgroup);
  write_control(cgroup / "cgroup.subtree_control", fmt::format("+{}", controller));
}

}  // namespace

JobCgroup::JobCgroup(OwnCgroups own, std::string name) : own_(std::move(own)), name_(std::move(name)) {
  if (own_.v2.filename() == own_leaf) own_.v2 = own_.v2.parent_path();
}

std::vector<fs::path> JobCgroup::possible_folders() const {
  std::vector<fs::path> folders;
  if (!own_.v2.empty()) folders.push_back(own_.v2 / name_);
  for (const char* controller : {"freezer", "pids", "devices", "memory", "cpu", "cpuset"}) {
    if (own_.v1.contains(controller)) folders.push_back(own_.v1.at(controller) / name_);
  }
  return folders;
}

std::string_view JobCgroup::create() {
  try {
    if (own_.v2.empty()) throw Error("no cgroup tree is mounted");
    const fs::path folder = own_.v2 / name_;
    if (::access((own_.v2 / "cgroup.procs").c_str(), W_OK) != 0) throw_errno("write to the cgroup " + own_.v2.string());
    make_cgroup(folder);
    if (trim(read_attribute(folder / "cgroup.type")) != "domain") {
      throw Error("the cgroup {} is threaded, so no child of it can hold processes", own_.v2.string());
    }
    files_.v2 = open_for_reading(folder);
    return "v2";
  } catch (const Error&) {
    for (const char* controller : {"freezer", "pids", "devices"}) {
      if (!own_.v1.contains(controller)) continue;
      v1_folder(controller);
      return "v1";
    }
    throw;
  }
}

fs::path JobCgroup::v1_folder(std::string_view controller) {
  fs::path folder = own_.v1.find(controller)->second / name_;
  // Several controllers may share one tree.
  if (is_folder(folder)) return folder;
  make_cgroup(folder);
  Fd tasks(::open((folder / "tasks").c_str(), O_WRONLY | O_CLOEXEC));
  if (!tasks) throw_errno("open " + (folder / "tasks").string());
  files_.v1.push_back(std::move(tasks));
  return folder;
}

std::string_view JobCgroup::deny(const std::vector<DeviceNumber>& devices) {
  try {
    if (!files_.v2) throw Error("the job has no cgroup that takes a device filter");
    deny_devices_v2(own_.v2 / name_, devices);
    return "BPF";
  } catch (const Error&) {
    if (!own_.v1.contains("devices")) throw;
  }
  deny_devices_v1(v1_folder("devices"), devices);
  return "cgroup v1";
}

void JobCgroup::check_controller(std::string_view controller) const {
  if (const auto v1 = own_.v1.find(controller); v1 != own_.v1.end()) {
    if (::access(v1->second.c_str(), W_OK) != 0) throw_errno("write to the cgroup " + v1->second.string());
  } else if (!files_.v2) {
    throw Error("the job has no cgroup");
  } else if (!lists(own_.v2 / "cgroup.controllers", controller)) {
    throw Error("the cgroup {} was not given the {} controller", own_.v2.string(), controller);
  }
}

fs::path JobCgroup::controlled_folder(std::string_view controller) {
  check_controller(controller);
  const bool is_v1 = own_.v1.contains(controller);
  if (!is_v1) hand_down(own_.v2, controller);
  return controlled_[std::string(controller)] = is_v1 ? v1_folder(controller) : own_.v2 / name_;
}

void JobCgroup::limit_memory(std::uint64_t bytes) {
  const fs::path folder = controlled_folder("memory");
  const bool is_v1 = own_.v1.contains("memory");
  write_control(folder / (is_v1 ? "memory.limit_in_bytes" : "memory.max"), std::to_string(bytes));
  // Left to swap, a greedy job would slow the whole host instead of dying.
  const fs::path swap = folder / (is_v1 ? "memory.memsw.limit_in_bytes" : "memory.swap.max");
  if (is_file(swap)) write_control(swap, is_v1 ? std::to_string(bytes) : "0");
}

void JobCgroup::limit_cpus(double cpus) {
  const fs::path folder = controlled_folder("cpu");
  const long long quota = std::llround(cpus * cpu_period_microseconds);
  if (own_.v1.contains("cpu")) {
    write_control(folder / "cpu.cfs_period_us", std::to_string(cpu_period_microseconds));
    write_control(folder / "cpu.cfs_quota_us", std::to_string(quota));
  } else {
    write_control(folder / "cpu.max", fmt::format("{} {}", quota, cpu_period_microseconds));
  }
}

void JobCgroup::limit_processes(int count) {
  write_control(controlled_folder("pids") / "pids.max", std::to_string(count));
}

void JobCgroup::pin_to(std::string_view cpus, std::string_view memory_nodes) {
  const fs::path folder = controlled_folder("cpuset");
  write_control(folder / "cpuset.cpus", cpus);
  write_control(folder / "cpuset.mems", memory_nodes);
}

std::int64_t JobCgroup::counter(std::string_view controller, std::string_view file, std::string_view name) const {
  const auto folder = controlled_.find(controller);
  if (folder == controlled_.end()) return 0;
  for (const std::string& line : split_list(read_attribute(folder->second / file), "\n")) {
    const auto pair = split_once(line, " ");
    if (pair && pair->first == name) return parse_integer(pair->second).value_or(0);
  }
  return 0;
}

std::int64_t JobCgroup::killed_for_memory() const {
  return counter("memory", own_.v1.contains("memory") ? "memory.oom_control" : "memory.events", "oom_kill");
}

std::int64_t JobCgroup::refused_forks() const {
  return counter("pids", "pids.events", "max");
}

std::int64_t JobCgroup::throttled_periods() const {
  return counter("cpu", "cpu.stat", "nr_throttled");
}

}  // namespace harrier::executors
