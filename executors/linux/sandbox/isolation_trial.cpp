// Which parts of a sandbox this host can give.
#include <unistd.h>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "devices/device.hpp"
#include "executors/host.hpp"
#include "executors/linux/process/host_executor.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "executors/linux/sandbox/job_view.hpp"
#include "executors/linux/sandbox/writable_view.hpp"
#include "executors/node_programs.hpp"
#include "executors/sandbox.hpp"

namespace harrier::executors {
namespace {

void try_out(StringMap& results, const char* name, const std::function<void()>& attempt) {
  try {
    attempt();
    results[name] = "works";
  } catch (const Error& error) {
    results[name] = error.what();
  }
}

/// A filter counts only if a process behind it cannot open a device that it could open before.
Task<std::string> try_device_filter(JobCgroup* cgroup) {
  const Loop loop = co_await current_loop;
  const JobMembership membership{.cgroup = &cgroup->files()};
  const std::unique_ptr<Executor> host = make_host_executor(loop, HostOptions{.membership = &membership});
  const StepCommand opening{.program = "/bin/sh",
                            .arguments = {"-c", "(: </dev/full) 2>/dev/null && echo open || echo closed"},
                            .directory = "/"};
  const devices::Node full = devices::Node::at("/", "/dev/full");
  const std::string before = co_await output_of(host.get(), opening);
  std::string result;
  try {
    result = fmt::format("works ({})", cgroup->deny({{full.major_number, full.minor_number, false}}));
    const std::string after = co_await output_of(host.get(), opening);
    if (before != "open" || after != "closed")
      result = fmt::format("a device was '{}' before it, and '{}' behind it", before, after);
  } catch (const Error& error) {
    result = error.what();
  }
  co_await host->end_job();
  co_return result;
}

}  // namespace

std::string_view writable_cgroup_version() {
  const OwnCgroups cgroups = find_own_cgroups();
  if (!cgroups.v2.empty() && ::access(cgroups.v2.c_str(), W_OK) == 0) return "v2";
  return cgroups.v1.contains("devices") && ::access(cgroups.v1.at("devices").c_str(), W_OK) == 0 ? "v1" : "";
}

Task<std::string> obstacle_to_same_paths() {
  const Loop loop = co_await current_loop;
  std::string obstacle;
  // On a thread of its own, whose namespace ends with it.
  Task<> trying = run_blocking([&](const std::stop_token&) {
    try {
      const std::unique_ptr<Sandbox> sandbox = make_sandbox(loop, {});
      sandbox->open_view();
      sandbox->show_at_common_path(pin_folder("/dev"));
    } catch (const Error& error) {
      obstacle = error.what();
    }
  });
  co_await std::move(trying);
  co_return obstacle;
}

Task<std::string> obstacle_to_private_network() {
  const Loop loop = co_await current_loop;
  std::string obstacle;
  try {
    const std::unique_ptr<Sandbox> sandbox = make_sandbox(loop, SandboxOptions());
    co_await sandbox->make_private_network();
  } catch (const Error& error) {
    obstacle = error.what();
  }
  co_return obstacle;
}

Task<StringMap> try_isolation(fs::path scratch_parent) {
  const std::string name = make_job_name();
  JobCgroup cgroup(find_own_cgroups(), name);
  JobView view(name);
  const fs::path scratch = scratch_parent / name;
  CleanupRecord leftovers{.cgroups = cgroup.possible_folders(), .folders = view.possible_folders()};
  StringMap results;
  try_out(results, "cgroup", [&] { results["cgroup_version"] = cgroup.create(); });
  if (results["cgroup"] == "works") {
    try_out(results, "memory_limit", [&] { cgroup.limit_memory(1 << 30); });
    try_out(results, "cpu_limit", [&] { cgroup.limit_cpus(1); });
    try_out(results, "process_limit", [&] { cgroup.limit_processes(100); });
    const std::string filter = co_await try_device_filter(&cgroup);
    results["device_filter"] = filter;
  }
  // Each on a thread of its own, whose namespaces end with it.
  Task<> trying = run_blocking([&](const std::stop_token&) {
    try_out(results, "private_tmp", [&] {
      view.enter();
      view.make_private({});
    });
  });
  co_await std::move(trying);
  trying = run_blocking([&](const std::stop_token& stop) {
    try_out(results, "overlay", [&] {
      make_directories(scratch / "folder");
      const WritableView writable(scratch / "folder", scratch / "layers", stop);
    });
  });
  co_await std::move(trying);
  const std::string paths = co_await obstacle_to_same_paths();
  const std::string network = co_await obstacle_to_private_network();
  results["same_paths"] = paths.empty() ? "works" : paths;
  results["private_network"] = network.empty() ? "works" : network;
  remove_tree(scratch);
  co_await clean_up_job(scratch, std::move(leftovers), std::chrono::seconds(5));
  co_return results;
}

}  // namespace harrier::executors
