#pragma once

#include "daemon/state/state_folder.hpp"
#include "protocol/service_client.hpp"

namespace harrier::daemon {

/// Tells the server that the job has failed through the host's fault. First it stores what the host's copy has of the
/// job's log, which would otherwise end with the worker.
Task<> fail_job(protocol::Connection connection, std::string runner_name, JobRecord job, std::string reason);

}  // namespace harrier::daemon
