#pragma once

#include <set>

#include "executors/sandbox.hpp"

namespace harrier::worker {

/// Acts a script out, and starts no process. Its commands are parted by `;` or lines, and a word `$NAME` is a variable:
///   note TEXT         adds to `notes`
///   echo TEXT         prints
///   append NAME TEXT  adds a line to the file that the variable names
///   sleep MINUTES     notes "stopped" if it is cancelled
///   exit CODE
/// With any other, the script cannot be started.
class FakeExecutor final : public executors::Executor {
 public:
  Task<int> run(executors::StepCommand command, executors::OutputSink* sink) override;
  Task<std::vector<std::string>> end_job() override;

  std::vector<std::string> notes;
  std::function<void()> on_end_job;

 private:
  Task<> sleep(Duration time);
};

/// Records what it is asked to do.
class FakeSandbox final : public executors::Sandbox {
 public:
  FakeSandbox() {
    steps.on_end_job = [this] { call("end_job"); };
  }

  executors::Executor& executor() override { return steps; }
  void create() override { call("create"); }
  Task<bool> destroy() override;
  void limit_memory(std::uint64_t) override { call("limit_memory"); }
  void limit_cpus(double) override { call("limit_cpus"); }
  void limit_processes(int) override { call("limit_processes"); }
  executors::LimitHits limit_hits() const override { return hits; }
  void allow_devices(const std::vector<devices::Node>&) override {}
  std::string_view hide_devices(const std::vector<devices::Node>&) override { return "a fake"; }
  std::vector<container::PrivateFolder> make_private_folders(const std::vector<fs::path>&) override { return {}; }
  void cover_socket(const fs::path&, const fs::path&) override {}
  Task<> overlay_tool_cache(fs::path, fs::path) override { return wait_in("overlay"); }
  std::string container_overlay() const override { return {}; }
  Task<> remove_overlay() override { return wait_in("remove_overlay"); }
  void give_files(const fs::path&, FileOwner) const override {}

  FakeExecutor steps;
  /// Those that have come to their end.
  std::vector<std::string> calls;
  /// These throw, and these take an hour.
  std::set<std::string> failing;
  std::set<std::string> slow;
  executors::LimitHits hits;

 private:
  void call(const std::string& name);
  Task<> wait_in(std::string name);
};

}  // namespace harrier::worker
