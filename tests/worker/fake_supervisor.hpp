#pragma once

#include <set>

#include "link/supervisor.hpp"
#include "supervisor/stored_archives.hpp"
#include "supervisor/warm_files.hpp"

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
class FakeSupervisor final : public link::Supervisor {
 public:
  explicit FakeSupervisor(const fs::path& scratch);

  const link::Placement& placement() const override { return placement_; }
  Fd open(File) override { return open_memory_file({}); }
  link::ActionArchives& action_archives() override { return archives_; }
  link::WarmStore& warm_store(link::WarmStore::Kind) override { return copies_; }
  void mark_reported() override { call("mark_reported"); }
  void mark_held() override { call("mark_held"); }
  void keep_notes(const std::string&) override {}
  Task<std::vector<devices::Device>> lease_devices(link::Remarks) override {
    return wait_for<std::vector<devices::Device>>("lease");
  }
  Task<> return_devices(bool, link::Remarks) override { return wait_in("return_devices"); }
  Task<std::vector<fs::path>> take_caches() override { return wait_for<std::vector<fs::path>>("take_caches"); }
  Task<> return_caches(link::Remarks) override { return wait_in("return_caches"); }
  Task<link::BuiltSandbox> build_sandbox(std::string, link::Remarks) override {
    return wait_for<link::BuiltSandbox>("build");
  }
  executors::Executor& executor() override { return steps; }
  executors::LimitHits limit_hits() override { return hits; }
  Fd listen_inside(const Endpoint&) override { throw Error("there is no network"); }
  Task<std::string> overlay_tool_cache() override { return wait_for<std::string>("overlay"); }
  Task<> remove_overlay() override { return wait_in("remove_overlay"); }
  Task<bool> end_processes() override { return wait_for("end_processes", true); }
  Task<> remove_sandbox() override;
  Task<> give_files_back() override { co_return; }
  Task<> lend_files(std::vector<std::string>, FileOwner) override { return wait_in("lend_files"); }
  container::EngineHost& engine_host() override { return *engine_; }
  void cover_engine_socket(Fd) override { call("cover"); }
  Fd install_step_helper() override { return {}; }
  void install_node_launcher() override {}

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

  template <typename T>
  Task<T> wait_for(std::string name, T answer = T()) {
    co_await wait_in(name);
    co_return answer;
  }

  link::Placement placement_;
  supervisor::StoredArchives archives_;
  supervisor::WarmFiles copies_{{}, 0};
  std::unique_ptr<container::EngineHost> engine_;
};

}  // namespace harrier::worker
