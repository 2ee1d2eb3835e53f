#pragma once

#include "container/engine/engine.hpp"
#include "executors/process/process_tree.hpp"

namespace harrier::executors {

/// Where a container has the folder that install_helper() fills.
inline constexpr std::string_view helper_mount = "/__h";
inline constexpr std::string_view helper_program = "/__h/harrier-step";

/// Runs steps in a container through the step helper: their output comes over plain pipes, and the engine has no part.
class HelperExecutor final : public Executor {
 public:
  HelperExecutor(const Loop& loop, Graces graces) : loop_(loop), trees_(loop, graces), relays_(loop) {}

  /// Starts the helper in a container that mounts its folder; `listening` is from install_helper(). Those `ports` of
  /// the container's loopback lead to the host's. Throws an Error that says why it cannot run there.
  Task<> start(container::Engine* engine, std::string container_id, Fd listening, std::vector<int> ports);
  Task<int> run(StepCommand command, OutputSink* sink) override;
  Task<std::vector<std::string>> end_job() override;

  /// Who steps run as.
  uid_t uid() const { return uid_; }
  gid_t gid() const { return gid_; }

 private:
  Task<> await_greeting(AsyncFd* listener);
  Task<> relay_to_host(Fd listening);

  Loop loop_;
  std::optional<AsyncFd> helper_;
  std::unique_ptr<container::EngineReply> exec_;
  uid_t uid_ = 0;
  gid_t gid_ = 0;
  StringMap environment_;
  ProcessTrees trees_;
  TaskGroup relays_;
};

}  // namespace harrier::executors
