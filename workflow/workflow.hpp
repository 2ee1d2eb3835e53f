#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workflow/permissions.hpp"
#include "workflow/step.hpp"
#include "workflow/template.hpp"
#include "workflow/triggers.hpp"

namespace harrier::workflow {

/// What a job with `uses` calls, and with what.
struct Call {
  Token uses;
  /// "owner/repo" and a ref; both empty for `./` and `$/`, which mean the calling file's own repository and commit.
  std::string repository;
  std::string ref;
  std::string path;
  Token with;
  Token secrets;
  bool inherits_secrets = false;
};

/// A job as it is written. A key that is absent is a null token.
struct Job {
  std::string id;
  Position position;
  Token name;
  /// Positions in Workflow::jobs, each once.
  std::vector<std::size_t> needs;
  /// An expression, with the implicit `success() &&` already in it.
  Token condition;
  Token strategy;
  Token concurrency;
  std::optional<Permissions> permissions;

  /// Set for a job that calls a workflow; such a job has none of what follows.
  std::optional<Call> call;

  Token runs_on;
  Token timeout_minutes;
  Token cancel_timeout_minutes;
  Token continue_on_error;
  Token environment;
  Token env;
  Token defaults;
  Token container;
  Token services;
  Token outputs;
  Token snapshot;
  std::vector<Step> steps;
};

struct Workflow {
  std::string name;
  Token run_name;
  Triggers triggers;
  Token env;
  Token defaults;
  Token concurrency;
  std::optional<Permissions> permissions;
  /// In file order. Their needs have no cycle.
  std::vector<Job> jobs;
};

/// Checks all that one file can show. `bytes` is the file as it was saved. Throws TemplateError.
Workflow parse_workflow(std::string_view bytes, std::string_view file_name);

}  // namespace harrier::workflow
