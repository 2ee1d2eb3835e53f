#pragma once

#include <functional>
#include <optional>
#include <string>

#include "worker/log/problem_matchers.hpp"
#include "worker/steps/step_run.hpp"

namespace harrier::worker {

struct WorkflowCommand {
  /// In lower case.
  std::string name;
  IgnoreCaseMap<std::string> properties;
  std::string data;
};

/// `::name k=v::data` or `##[name k=v]data`, if `is_known` says yes to the name, which it gets in lower case.
std::optional<WorkflowCommand> parse_workflow_command(std::string_view line,
                                                      const std::function<bool(const std::string&)>& is_known);

/// The annotation of an `error`, `warning` or `notice` command, with ranges that make no sense dropped.
Annotation annotation_of(const WorkflowCommand& command, const fs::path& workspace);

/// Carries out the commands that one step prints.
class CommandInterpreter {
 public:
  CommandInterpreter(StepRun* run, Masker* masker, ProblemMatchers* matchers);
  /// False if the line is plain output.
  bool interpret(std::string_view line);

 private:
  bool is_known(const std::string& name) const;
  bool is_allowed_by(std::string_view variable) const;
  void execute(const WorkflowCommand& command);
  void stop_commands(const std::string& token);
  void set_value(const WorkflowCommand& command);
  void change_environment(const WorkflowCommand& command);
  void add_mask(const std::string& value);
  void change_matchers(const WorkflowCommand& command);

  StepRun& run_;
  Masker& masker_;
  ProblemMatchers& matchers_;
  bool echo_;
  /// In lower case.
  std::optional<std::string> resume_token_;
};

}  // namespace harrier::worker
