#pragma once

#include "protocol/job/plan_client.hpp"
#include "protocol/job/results_client.hpp"

namespace harrier::protocol {

/// The legacy protocol's timeline. It cannot tell a log block that comes twice, so a lost reply repeats one.
/// `plan` must outlive it.
std::unique_ptr<Results> make_timeline_client(PlanClient* plan, std::string runner_name);

}  // namespace harrier::protocol
