#pragma once

#include "protocol/job/job_report.hpp"
#include "protocol/service_error.hpp"

namespace harrier::protocol {

/// Cuts down the largest part of the report, and adds a note that says so. False if nothing is left to cut.
bool make_smaller(JobReport& report);

/// Calls `send`, and again with a smaller report for as long as the server refuses it as too large.
Task<> send_until_it_fits(JobReport report, std::function<Task<>(const JobReport&)> send);

}  // namespace harrier::protocol
