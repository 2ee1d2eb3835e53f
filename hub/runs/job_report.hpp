#pragma once

#include "hub/api/services.hpp"

// What both protocols share of a job's way from the hub to a runner and back.
namespace harrier::hub {

/// The job's message for that runner, with a new token.
std::string message_for(const HubParts& hub, const Job& job, const Runner& runner, const Call& call);
Transcript::Feed feed_kind_of(const Call& call);

bool is_guid(std::string_view text);
void take_feed_message(const std::shared_ptr<Job>& job, std::string_view text);
/// Stores the body of a `completejob`, and ends the job.
void take_job_report(Scheduler& scheduler, const std::shared_ptr<Job>& job, const Json& report);

}  // namespace harrier::hub
