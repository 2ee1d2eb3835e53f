#pragma once

#include "container/requests/passthrough.hpp"
#include "worker/job/job_contexts.hpp"
#include "worker/job/job_environment.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// The job's lease, as steps and containers are told of it.
std::unique_ptr<JobResource> make_device_resource(const link::Assignment* assignment, link::Supervisor* supervisor,
                                                  const JobContexts* contexts, JobEnvironment* environment,
                                                  container::Passthrough* passthrough);

}  // namespace harrier::worker
