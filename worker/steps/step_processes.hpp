#pragma once

#include <set>

#include "worker/job/job_containers.hpp"
#include "worker/steps/host_scripts.hpp"
#include "worker/steps/step_output.hpp"
#include "worker/warm/warm_starts.hpp"

namespace harrier::worker {

/// The steps that are one process. Each returns whether that succeeded, and throws Error if it cannot start.
class StepProcesses {
 public:
  using OnProcessEnd = std::function<void(StepLog& log, int exit_code, bool in_container)>;

  /// All must outlive it.
  StepProcesses(executors::Executor* host, JobContainers* containers, HostScripts* scripts, NodeFinder* node,
                StepOutput* output, WarmStarts* warm, OnProcessEnd on_process_end)
      : host_(*host),
        containers_(*containers),
        scripts_(*scripts),
        node_(*node),
        output_(*output),
        warm_(*warm),
        on_process_end_(std::move(on_process_end)) {}

  Task<bool> run_script(StepRun* run);
  Task<bool> run_node_action(StepRun* run);
  Task<bool> run_docker_action(StepRun* run);
  /// One of the operator's scripts, which runs before or after every job.
  Task<bool> run_hook(StepRun* run, fs::path script);

  /// Names the actions so far that ask for Node 20 or an older one.
  void warn_of_node20(const protocol::JobMessage& message, StepLog& log) const;

 private:
  /// Logs the `shell:` line, and ends the header.
  fs::path announce_shell(const StepRun& run, const Shell& shell) const;
  int choose_node_for(const StepRun& run, const workflow::NodeAction& action);
  executors::Executor& executor_of(const StepRun& run) const {
    return run.is_in_job_container() ? containers_.executor() : host_;
  }
  Task<int> run_command(StepRun* run, executors::StepCommand command);
  Task<bool> run_and_report_exit_code(StepRun* run, executors::StepCommand command);

  executors::Executor& host_;
  JobContainers& containers_;
  HostScripts& scripts_;
  NodeFinder& node_;
  StepOutput& output_;
  WarmStarts& warm_;
  OnProcessEnd on_process_end_;
  std::set<std::string, IgnoreCaseLess> actions_left_on_node20_;
  std::set<std::string, IgnoreCaseLess> actions_moved_to_node24_;
};

}  // namespace harrier::worker
