#include "worker/job/job_policy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier::worker {
namespace {

std::string judge_by_patterns(std::string_view rule, const std::vector<std::string>& patterns, std::string_view what,
                              const std::string& value, bool ignores_case) {
  const auto matches = [&](const std::string& pattern) {
    return ignores_case ? matches_wildcards(to_lower(value), to_lower(pattern)) : matches_wildcards(value, pattern);
  };
  if (patterns.empty() || (!value.empty() && std::ranges::any_of(patterns, matches))) return {};
  if (value.empty()) return fmt::format("allow.{} is set, and the job does not name its {}", rule, what);
  return fmt::format("allow.{} does not cover the {} '{}'", rule, what, without_control_characters(value));
}

std::string judge_origin(const workflow::Value& github) {
  const std::string& event = github["event_name"].string();
  const workflow::Value& payload = github["event"];
  const bool is_pull_request = istarts_with(event, "pull_request") || !payload["pull_request"].is_null();
  const bool follows_a_run = iequals(event, "workflow_run");
  if (!event.empty() && !is_pull_request && !follows_a_run) return {};
  // A repository's own `fork` flag would also refuse its own branches, if it is itself a fork.
  const workflow::Value& origin =
      follows_a_run ? payload["workflow_run"]["head_repository"] : payload["pull_request"]["head"]["repo"];
  const std::string& name = origin["full_name"].string();
  if (name.empty()) return "allow.forks is false, and the job does not say which repository its code is from";
  if (iequals(name, github["repository"].string())) return {};
  return fmt::format("allow.forks is false, and the job's code is from the fork '{}'",
                     without_control_characters(name));
}

}  // namespace

std::string find_refusal(const link::JobPolicy& policy, const workflow::Value& github) {
  for (const std::string& refusal :
       {judge_by_patterns("repositories", policy.repositories, "repository", github["repository"].string(), true),
        judge_by_patterns("events", policy.events, "event", github["event_name"].string(), true),
        judge_by_patterns("refs", policy.refs, "ref", github["ref"].string(), false),
        policy.forks ? "" : judge_origin(github)}) {
    if (!refusal.empty()) return refusal;
  }
  return {};
}

}  // namespace harrier::worker
