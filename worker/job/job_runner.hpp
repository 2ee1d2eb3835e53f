#pragma once

#include "worker/actions/action_loader.hpp"
#include "worker/warm/warm_starts.hpp"

namespace harrier::worker {

/// Tells the server the result of a job whose world is then held.
using ReportEarly = std::function<Task<>(protocol::JobReport)>;

/// Runs a job from "Set up job" to "Complete job", and leaves none of its processes or temporary files.
/// The report lacks the steps, which the timeline has.
Task<protocol::JobReport> run_job(const JobInputs* job, StringMap runner_variables, link::Supervisor* supervisor,
                                  ActionLoader* actions, Timeline* timeline, Masker* masker, JobSignals* signals,
                                  WarmParts warm, ReportEarly report_early = {});

}  // namespace harrier::worker
