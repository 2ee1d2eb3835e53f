#pragma once

#include "worker/job/job_environment.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/log/timeline.hpp"

// What "Set up job" and "Complete job" do, apart from actions and processes.
namespace harrier::worker {

/// Registers every secret that the job message or the runner's own environment holds.
void register_secrets(const protocol::JobMessage& message, const StringMap& environment, Masker& masker);

/// Logs what runs the job, and with which rights.
void introduce_job(const JobInputs& job, const JobEnvironment& environment, StepLog& log);
/// Creates the folders, and the files that every step may read. Blocks. Throws Error.
void prepare_folders(const JobInputs& job, JobEnvironment& environment);
/// Logs the called workflow's inputs, if it is one, and the job's name.
void conclude_setup(const JobInputs& job, StepLog& log);

/// Evaluates the job's outputs and its environment's URL into `report`. False if that failed.
bool evaluate_job_results(const protocol::JobMessage& message, const workflow::Scope& scope, const Masker& masker,
                          StepLog& log, protocol::JobReport& report);

}  // namespace harrier::worker
