#pragma once

#include "worker/job/job_environment.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// The operator's named caches.
std::unique_ptr<JobResource> make_cache_resource(const JobInputs* job, JobEnvironment* environment,
                                                 link::Supervisor* supervisor);

}  // namespace harrier::worker
