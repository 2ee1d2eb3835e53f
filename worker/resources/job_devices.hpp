#pragma once

#include "container/requests/passthrough.hpp"
#include "worker/job/job_contexts.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// The job's lease, and the record and the check of its devices.
std::unique_ptr<JobResource> make_device_resource(const Loop& loop, const link::Assignment* assignment,
                                                  const JobContexts* contexts, JobEnvironment* environment,
                                                  container::Passthrough* passthrough);

}  // namespace harrier::worker
