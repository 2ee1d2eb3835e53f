#pragma once

#include "worker/job/job_state.hpp"

// What "Set up job" and "Complete job" do, apart from actions and processes.
namespace harrier::worker {

/// Registers every secret that the job message or the runner's own environment holds.
void register_secrets(const protocol::JobMessage& message, const StringMap& environment, Masker& masker);

/// ACTIONS_STEP_DEBUG or ACTIONS_RUNNER_DEBUG, from the job's secrets or else its `vars`.
bool is_debug_switch_on(const protocol::JobMessage& message, std::string_view name);

/// Logs what runs the job, and with which rights.
void introduce_job(const JobState& job, StepLog& log);
/// Creates the folders, and the files that every step may read. Blocks. Throws Error.
void prepare_folders(JobState& job);
/// Evaluates the job's `env`, `container`, `services` and `defaults`. Throws Error.
void evaluate_job_settings(JobState& job, StepLog& log);
/// Logs the called workflow's inputs, if it is one, and the job's name.
void conclude_setup(const JobState& job, StepLog& log);

/// Evaluates the job's outputs and its environment's URL into `report`. False if that failed.
bool evaluate_job_results(const JobState& job, StepLog& log, protocol::JobReport& report);

}  // namespace harrier::worker
