#pragma once

#include "worker/actions/node_runtime.hpp"
#include "worker/job/job_contexts.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/steps/shell.hpp"

namespace harrier::worker {

/// How scripts start on the host: those of steps, and the operator's hooks.
class HostScripts {
 public:
  /// All must outlive it.
  HostScripts(const JobFolders* folders, const JobContexts* contexts, const JobEnvironment* environment,
              NodeFinder* node, executors::Executor* host)
      : folders_(*folders), contexts_(*contexts), environment_(*environment), node_(*node), host_(*host) {}

  /// On the runner's PATH and what steps have added, not on the step's own.
  std::optional<fs::path> find_shell(const std::string& name) const;
  Shell default_shell() const;
  /// By the script's extension. Throws Error.
  Task<Shell> shell_for_hook(fs::path script);
  /// For a hook that is no step, such as the one that stands in for the container engine. Returns its exit code.
  Task<int> run_with_input(fs::path script, std::string input, executors::OutputSink* sink);

 private:
  Shell posix_shell() const;
  Shell powershell() const;

  const JobFolders& folders_;
  const JobContexts& contexts_;
  const JobEnvironment& environment_;
  NodeFinder& node_;
  executors::Executor& host_;
};

}  // namespace harrier::worker
