#pragma once

#include "devices/leases/lease.hpp"
#include "link/supervisor.hpp"
#include "link/worker_link.hpp"

// These set a sandbox up as the operator wants it, and say what the host cannot give.
namespace harrier::supervisor {

/// The paths that the job sees, and its home. Throws Error.
link::Placement place_job(const link::Assignment& assignment, const std::optional<User>& user,
                          executors::Sandbox& sandbox);

/// Its limits, its devices and its temporary folders. `also_needed` stays in sight, even in /tmp.
link::BuiltSandbox confine_job(const link::Assignment& assignment, const devices::Lease& lease,
                               std::vector<fs::path> also_needed, executors::Sandbox& sandbox,
                               const link::Remarks& remarks);

/// Returns the cgroup for the job's Docker builds; empty if it has no limits, or the host cannot give one.
Task<std::string> confine_builds(executors::Confinement limits, executors::Sandbox* sandbox, link::Remarks remarks);

}  // namespace harrier::supervisor
