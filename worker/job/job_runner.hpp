#pragma once

#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// Runs a job from "Set up job" to "Complete job", and leaves none of its processes or temporary files.
/// The report lacks the steps, which the timeline has.
Task<protocol::JobReport> run_job(JobState::Services services, JobIsolation* isolation, StringMap runner_environment);

}  // namespace harrier::worker
