#pragma once

#include <string_view>

// A target may throw Error, which is how bad input is refused. Any other exception is a finding.
namespace harrier::fuzz {

void expression(std::string_view input);
void workflow_file(std::string_view input);
void action_file(std::string_view input);
void job_message(std::string_view input);
void commands(std::string_view input);
void container_options(std::string_view input);
void docker_proxy(std::string_view input);

/// Ends the process unless it holds.
void require(bool holds, const char* what);

}  // namespace harrier::fuzz
