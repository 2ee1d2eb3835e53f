#pragma once

#include <string>
#include <vector>

#include "protocol/job/job_ticket.hpp"
#include "workflow/step.hpp"

namespace harrier::protocol {

struct Variable {
  std::string value;
  bool secret = false;
};

/// A job as the server hands it over: triggers, matrix and `needs` are already dealt with.
struct JobMessage {
  JobTicket ticket;
  /// The `data` of the job's endpoint.
  IgnoreCaseMap<std::string> endpoint_data;
  /// The authorization parameters of every endpoint.
  std::vector<std::string> endpoint_secrets;
  IgnoreCaseMap<Variable> variables;
  /// Regular expressions.
  std::vector<std::string> mask_patterns;
  IgnoreCaseMap<workflow::Value> contexts;

  std::vector<workflow::Step> steps;
  /// Layers, the workflow's first.
  std::vector<workflow::Token> env;
  std::vector<workflow::Token> defaults;
  workflow::Token container;
  workflow::Token services;
  workflow::Token outputs;
  std::string environment_name;
  workflow::Token environment_url;
  /// `all`, `resources`, `outputs` or empty.
  std::string workspace_clean;
  std::vector<std::string> action_pins;
  bool wants_debugger = false;

  std::string variable(std::string_view name) const;
  bool flag(std::string_view name) const { return iequals(variable(name), "true"); }
};

/// Throws Error.
JobMessage read_job_message(const Json& message);

}  // namespace harrier::protocol
