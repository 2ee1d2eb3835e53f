#pragma once

#include <cstdint>
#include <string>

#include "base/text/text.hpp"
#include "planner/planned_job.hpp"

namespace harrier::hub {

/// What the hub adds to a planned job when a runner acquires it.
struct JobGrant {
  std::string plan_id;
  std::string job_id;
  std::int64_t check_run_id = 0;
  /// The hub as that runner reaches it, such as "https://127.0.0.1:8470".
  std::string origin;
  std::string job_token;
  /// `github.token`, and `secrets.GITHUB_TOKEN`, which is the same unless the run was given one.
  std::string github_token;
  std::string token_secret;
  std::string runner_group;
  /// Then `check_run_id` is also the id of the job's request.
  bool is_legacy = false;
  /// As in HubOptions.
  IgnoreCaseMap<std::string> features;
};

inline constexpr std::string_view billing_owner_id = "harrier";

/// As JSON text.
std::string encode_job_message(const planner::PlannedJob& job, const JobGrant& grant);

bool may_request_id_token(const planner::PlannedJob& job);
std::string orchestration_id(const planner::PlannedJob& job, const std::string& plan_id);
/// `github.server_url` for a runner that reaches the hub at `origin`.
std::string server_url_for(const std::string& origin);

}  // namespace harrier::hub
