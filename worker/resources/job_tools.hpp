#pragma once

#include "worker/job/job_environment.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// The operator's tool cache, for the job to use and to write into.
std::unique_ptr<JobResource> make_tool_resource(const JobInputs* job, JobEnvironment* environment,
                                                link::Supervisor* supervisor);

}  // namespace harrier::worker
