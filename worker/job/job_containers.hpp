#pragma once

#include "container/engine/job_engine.hpp"
#include "executors/container_executor.hpp"
#include "worker/actions/container_node.hpp"
#include "worker/steps/host_scripts.hpp"
#include "worker/steps/step_output.hpp"

namespace harrier::worker {

/// A job's `container:` and `services:`, and where its Docker actions run. What can fail throws Error.
class JobContainers {
 public:
  /// All must outlive it.
  JobContainers(const Loop& loop, const JobInputs* job, JobContexts* contexts, const JobEnvironment* environment,
                container::JobEngine* engine, link::Supervisor* supervisor, const NodeFinder* host_node,
                HostScripts* scripts, Masker* masker);

  /// Reads the job's `container` and `services`.
  void evaluate(StepLog& log);
  bool has_any() const { return job_container_ || !services_.empty(); }
  bool uses_hooks() const { return !hook_.empty(); }

  /// "Initialize containers" and "Stop containers".
  Task<> start(StepRun* run, StepOutput* output);
  /// With `for_now`, it only shows the services' logs, and stop_held() must follow.
  Task<> stop(StepRun* run, StepOutput* output, bool for_now);
  Task<> stop_held(StepLog* log);
  bool is_running() const { return is_running_; }

  executors::ContainerExecutor& executor();
  /// Between the host and the job's container; null without one.
  const container::PathMap* paths() const { return job_container_ ? &paths_ : nullptr; }
  Task<NodeRuntime> find_node(int major);

  /// The name as the operator rewrites it.
  std::string image_for(std::string_view name) const;
  /// Adds what every job container and action gets: the engine's socket, the caches, and the runner's variables.
  void equip(executors::ContainerSpec& spec, const container::PathMap& paths) const;

 private:
  executors::ContainerSpec read_spec(const workflow::Value& definition) const;
  void follow_command_in_options(executors::ContainerSpec& service) const;
  void mount_job_folders(executors::ContainerSpec& spec);
  Task<int> start_with(executors::Report report);
  Task<int> stop_with(executors::Report report);
  Task<int> leave_running(executors::Report report);
  Task<> lend_files_to(std::optional<FileOwner> owner) const;
  void open_folders_to_all() const;

  Loop loop_;
  const JobInputs& job_;
  JobContexts& contexts_;
  const JobEnvironment& environment_;
  container::JobEngine& engine_;
  link::Supervisor& supervisor_;
  const NodeFinder& host_node_;
  HostScripts& scripts_;
  Masker& masker_;
  fs::path hook_;
  bool is_running_ = false;
  bool is_held_ = false;
  std::optional<executors::ContainerSpec> job_container_;
  std::vector<executors::ContainerSpec> services_;
  container::PathMap paths_;
  std::optional<ContainerNode> node_;
  std::unique_ptr<executors::ContainerExecutor> executor_;
};

executors::Report report_to(StepLog& log, executors::OutputSink* sink);

}  // namespace harrier::worker
