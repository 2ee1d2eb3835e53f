#include "planner/loaded_workflow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text/text.hpp"
#include "workflow/shape.hpp"
#include "workflow/workflow.hpp"

namespace harrier::planner {
namespace {

using workflow::Call;
using workflow::Job;
using workflow::Permissions;
using workflow::Problems;
using workflow::throw_problem;
using workflow::Token;

/// The top workflow counts as a level, but not as a called file.
constexpr std::size_t max_call_levels = 10;
constexpr std::size_t max_called_files = 50;

/// Reports what is given and not declared, and what is required and not given.
template <typename Declaration>
void check_arguments(const Call& call, const Token& given, const std::vector<Declaration>& declared,
                     std::string_view noun, std::string_view key, Problems& problems) {
  const IgnoreCaseMap<Token> values = given.by_key();
  std::set<std::string, IgnoreCaseLess> names;
  for (const Declaration& declaration : declared) {
    names.insert(declaration.name);
    if (!declaration.required || values.contains(declaration.name)) continue;
    problems.add(call.uses.position(),
                 fmt::format("{} {} is required, but not provided while calling.", noun, declaration.name),
                 fmt::format("add it under '{}'", key));
  }
  for (const auto& [name, value] : given.entries()) {
    if (names.contains(name.text())) continue;
    problems.add(name.position(),
                 fmt::format("Invalid {}, {} is not defined in the referenced workflow.", to_lower(noun), name.text()),
                 "remove it, or declare it under 'workflow_call' there");
  }
}

void check_call(const Call& call, const workflow::Triggers& callee) {
  if (!callee.has("workflow_call")) {
    throw_problem(call.uses.position(), "workflow_call key is not defined in the referenced workflow.",
                  fmt::format("add 'workflow_call' under 'on' in {}", call.path));
  }
  Problems problems;
  check_arguments(call, call.with, callee.call_inputs, "Input", "with", problems);
  if (!call.inherits_secrets) check_arguments(call, call.secrets, callee.call_secrets, "Secret", "secrets", problems);
  IgnoreCaseMap<Token> with = call.with.by_key();
  for (const workflow::Input& input : callee.call_inputs) {
    for (const Token& value : {input.default_value, with[input.name]}) {
      if (value.is_literal() && !value.is_null()) conform(value, input_shape(input.type), problems);
    }
  }
  problems.throw_if_any();
}

class Loader {
 public:
  explicit Loader(WorkflowSource& source) : source_(source) {}

  std::shared_ptr<const LoadedWorkflow> load_top(const WorkflowLocation& location, std::string_view bytes) {
    std::shared_ptr<const LoadedWorkflow> top = load(location, bytes, {}).workflow;
    check_permissions(*top, std::nullopt);
    return top;
  }

 private:
  struct Loaded {
    /// Null if it is not at hand.
    std::shared_ptr<const LoadedWorkflow> workflow;
    /// Its own, and those of its longest chain of calls.
    std::size_t levels = 1;
  };

  Loaded load(const WorkflowLocation& location, std::string_view bytes, std::string sha) {
    LoadedWorkflow loaded{location, std::move(sha),
                          std::make_shared<const workflow::Workflow>(workflow::parse_workflow(bytes, location.name()))};
    std::size_t levels = 1;
    callers_.push_back(location);
    for (const Job& job : loaded.definition->jobs) {
      if (!job.call) continue;
      const Loaded callee = load_callee(*job.call, location);
      if (callee.workflow) check_call(*job.call, callee.workflow->definition->triggers);
      loaded.calls[job.id] = callee.workflow;
      levels = std::max(levels, callee.levels + 1);
    }
    callers_.pop_back();
    return {std::make_shared<const LoadedWorkflow>(std::move(loaded)), levels};
  }

  Loaded load_callee(const Call& call, const WorkflowLocation& caller) {
    const workflow::Position& position = call.uses.position();
    const bool is_local = call.repository.empty();
    const WorkflowLocation location{is_local ? caller.repository : call.repository, is_local ? caller.ref : call.ref,
                                    call.path};
    if (std::ranges::find(callers_, location) != callers_.end()) {
      throw_problem(position, fmt::format("{} calls itself", location.name()), "remove the call that closes the loop");
    }
    auto found = called_.find(location);
    if (found == called_.end()) {
      if (++files_ > max_called_files) {
        throw_problem(position, fmt::format("More than {} workflow files are called", max_called_files), "call fewer");
      }
      std::optional<WorkflowFile> file = source_.read(location);
      if (!file && is_local) {
        throw_problem(position, fmt::format("The workflow {} was not found", location.name()),
                      "give its path from the root of the repository");
      }
      found = called_.emplace(location, file ? load(location, file->bytes, std::move(file->sha)) : Loaded{}).first;
    }
    if (callers_.size() + found->second.levels > max_call_levels) {
      throw_problem(position, fmt::format("Workflows call each other more than {} levels deep", max_call_levels),
                    "flatten the calls");
    }
    return found->second;
  }

  /// A called workflow may only narrow what a caller grants. With nothing said, all is granted.
  void check_permissions(const LoadedWorkflow& caller, const std::optional<Permissions>& inherited) {
    if (!permissions_checked_.emplace(&caller, inherited).second) return;
    const workflow::Workflow& definition = *caller.definition;
    for (const Job& job : definition.jobs) {
      const LoadedWorkflow* callee = job.call ? caller.calls.at(job.id).get() : nullptr;
      if (callee == nullptr) continue;
      const std::optional<Permissions>& granted = job.permissions          ? job.permissions
                                                  : definition.permissions ? definition.permissions
                                                                           : inherited;
      const auto check = [&](const std::optional<Permissions>& wanted, std::string_view who) {
        const std::string excess = wanted && granted ? describe_excess(*wanted, *granted) : "";
        if (excess.empty()) return;
        throw_problem(
            job.position,
            fmt::format("Error calling workflow '{}'. {} is requesting {}.", callee->location.name(), who, excess),
            "grant it under the calling job's 'permissions'");
      };
      check(callee->definition->permissions, "The workflow");
      for (const Job& nested : callee->definition->jobs) {
        check(nested.permissions, fmt::format("The nested job '{}'", nested.id));
      }
      check_permissions(*callee, granted);
    }
  }

  WorkflowSource& source_;
  std::vector<WorkflowLocation> callers_;
  std::map<WorkflowLocation, Loaded> called_;
  std::size_t files_ = 0;
  std::set<std::pair<const LoadedWorkflow*, std::optional<Permissions>>> permissions_checked_;
};

}  // namespace

std::string LoadedWorkflow::default_event() const {
  return definition->triggers.has("push") ? "push" : definition->triggers.events.front();
}

std::string LoadedWorkflow::display_name() const {
  return definition->name.empty() ? location.path : definition->name;
}

std::shared_ptr<const LoadedWorkflow> load_workflow(std::string_view path, std::string_view bytes,
                                                    WorkflowSource& source) {
  try {
    return Loader(source).load_top({.path = std::string(path)}, bytes);
  } catch (const workflow::TemplateError& error) {
    throw UsageError(error.command_line_text());
  }
}

}  // namespace harrier::planner
