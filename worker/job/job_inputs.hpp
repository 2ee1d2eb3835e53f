#pragma once

#include "link/supervisor.hpp"
#include "link/worker_link.hpp"
#include "protocol/job/job_message.hpp"
#include "worker/job/job_folders.hpp"

namespace harrier::worker {

/// What the daemon, the supervisor and the server gave a job. None of it changes while the job runs.
struct JobInputs {
  /// All must outlive it. Throws Error.
  JobInputs(const link::Assignment* from_daemon, const link::Placement* from_supervisor,
            const protocol::JobMessage* from_server)
      : assignment(*from_daemon),
        placement(*from_supervisor),
        message(*from_server),
        folders(placement.work_folder, message.ticket.repository, assignment.imported) {}

  /// As the server sent it; null if it sent none.
  workflow::Value context(std::string_view name) const {
    const auto found = message.contexts.find(name);
    return found == message.contexts.end() ? workflow::Value() : found->second;
  }

  /// ACTIONS_STEP_DEBUG or ACTIONS_RUNNER_DEBUG, from the job's secrets or else its `vars`.
  bool is_debug_switch_on(std::string_view name) const {
    return message.variables.contains(name) ? message.flag(name) : iequals(context("vars")[name].to_string(), "true");
  }
  bool debugs_steps() const { return is_debug_switch_on("ACTIONS_STEP_DEBUG"); }

  const link::Assignment& assignment;
  const link::Placement& placement;
  const protocol::JobMessage& message;
  const JobFolders folders;
};

}  // namespace harrier::worker
