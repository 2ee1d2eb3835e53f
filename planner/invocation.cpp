#include "planner/invocation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text/unicode.hpp"
#include "workflow/lexical.hpp"
#include "workflow/shape.hpp"

namespace harrier::planner {
namespace {

using workflow::Input;
using workflow::Object;
using workflow::Scope;
using workflow::Token;
using workflow::Value;

constexpr std::size_t max_input_characters = 65'535;

Value empty_value(Input::Type type) {
  if (type == Input::Type::boolean) return false;
  return type == Input::Type::number ? Value(0) : Value("");
}

Value parse_typed_input(const Input& input, const std::string& text) {
  if (input.type == Input::Type::boolean) {
    if (iequals(text, "true") || iequals(text, "false")) return iequals(text, "true");
    throw UsageError("input '{}' is a boolean, not '{}'; give true or false", input.name,
                     without_control_characters(text));
  }
  if (input.type == Input::Type::number) {
    if (const auto number = workflow::parse_decimal(trim(text))) return *number;
    throw UsageError("input '{}' is a number, not '{}'; give one such as 4 or 0.5", input.name,
                     without_control_characters(text));
  }
  if (input.type == Input::Type::choice && !input.options.empty() &&
      std::ranges::find(input.options, text) == input.options.end()) {
    throw UsageError("input '{}' has no option '{}'; give one of: {}", input.name, without_control_characters(text),
                     without_control_characters(join(input.options, ", ")));
  }
  return text;
}

/// What the form on github.com starts with. GitHub does not hold a default to the input's type.
Value dispatch_default(const Input& input) {
  const std::string text = input.default_value.value().to_string();
  if (input.type == Input::Type::boolean) return iequals(text, "true");
  const auto number = input.type == Input::Type::number ? workflow::parse_decimal(text) : std::nullopt;
  if (number) return *number;
  return input.default_value.is_null() && !input.options.empty() ? input.options.front() : text;
}

IgnoreCaseMap<std::string> declared_inputs_only(const RunRequest& request, const std::string& event,
                                                const std::vector<Input>& declared) {
  std::vector<std::string> names;
  for (const Input& input : declared) names.push_back(input.name);
  IgnoreCaseMap<std::string> given;
  std::size_t characters = 0;
  for (const auto& [name, text] : request.inputs) {
    const std::string& wanted = name;
    if (std::ranges::none_of(names, [&](const std::string& known) { return iequals(known, wanted); })) {
      const workflow::Triggers& triggers = request.workflow->definition->triggers;
      const std::string fix = !names.empty()                      ? "its inputs are: " + join(names, ", ")
                              : !triggers.dispatch_inputs.empty() ? "add --event workflow_dispatch"
                              : !triggers.call_inputs.empty()     ? "add --event workflow_call"
                                                                  : "remove it";
      throw UsageError(without_control_characters(fmt::format("{} has no input '{}' for the event {}; {}",
                                                              request.workflow->location.name(), name, event, fix)));
    }
    given[name] = text;
    characters += text.size();
  }
  if (characters > max_input_characters) {
    throw UsageError("the inputs hold {} bytes; they may hold {}", characters, max_input_characters);
  }
  return given;
}

Value inputs_from_event(const RunRequest& request, const Invocation& invocation, MissingInputs missing_inputs) {
  static const std::vector<Input> none;
  const std::string& event = invocation.github["event_name"].string();
  const workflow::Triggers& triggers = invocation.definition().triggers;
  const bool is_call = event == "workflow_call";
  const std::vector<Input>& declared = is_call                        ? triggers.call_inputs
                                       : event == "workflow_dispatch" ? triggers.dispatch_inputs
                                                                      : none;
  const IgnoreCaseMap<std::string> given = declared_inputs_only(request, event, declared);
  Object inputs;
  for (const Input& input : declared) {
    const auto found = given.find(input.name);
    if (found != given.end()) {
      inputs.set(input.name, parse_typed_input(input, found->second));
    } else if (input.required && input.default_value.is_null() && missing_inputs == MissingInputs::refuse) {
      throw UsageError(
          without_control_characters(fmt::format("{} requires the input '{}'; add --input {}=VALUE",
                                                 invocation.workflow->location.name(), input.name, input.name)));
    } else if (!is_call) {
      inputs.set(input.name, dispatch_default(input));
    } else {
      try {
        inputs.set(input.name, evaluate_input(input.default_value, input.type, invocation.scope()));
      } catch (const workflow::TemplateError& error) {
        if (missing_inputs == MissingInputs::refuse) throw UsageError(error.command_line_text());
        inputs.set(input.name, empty_value(input.type));
      }
    }
  }
  return inputs;
}

Value github_context(const RunRequest& request) {
  const LoadedWorkflow& loaded = *request.workflow;
  const workflow::Triggers& triggers = loaded.definition->triggers;
  const std::string event = request.event.empty() ? loaded.default_event() : request.event;
  if (!triggers.has(event)) {
    throw UsageError("{} is not triggered by '{}'; give --event one of: {}", loaded.location.name(),
                     without_control_characters(event), join(triggers.events, ", "));
  }
  Object github = request.github.object();
  github.set("event_name", event);
  github.set("workflow", loaded.display_name());
  github.set("workflow_ref", fmt::format("{}/{}@{}", request.github["repository"].string(), loaded.location.path,
                                         request.github["ref"].string()));
  github.set("workflow_sha", request.github["sha"].string());
  if (!request.github["event"].is_object()) github.set("event", Object());
  return github;
}

}  // namespace

Scope Invocation::scope() const {
  return {.contexts = {{"github", github}, {"inputs", inputs}, {"vars", vars}}};
}

Invocation invoke_from_event(const RunRequest& request, MissingInputs missing_inputs) {
  Invocation invocation{.workflow = request.workflow,
                        .github = github_context(request),
                        .inputs = Object(),
                        .vars = workflow::object_of_strings(request.vars),
                        .secrets = request.secrets,
                        .github_token = request.github_token};
  invocation.inputs = inputs_from_event(request, invocation, missing_inputs);
  if (invocation.github["event_name"].string() == "workflow_dispatch") {
    Object as_text;
    for (const auto& [name, value] : invocation.inputs.object()) as_text.set(name, value.to_string());
    invocation.github = invocation.github.with("event", invocation.github["event"].with("inputs", std::move(as_text)));
  }
  return invocation;
}

Value evaluate_input(const Token& token, Input::Type type, const Scope& scope) {
  return token.is_null() ? empty_value(type) : evaluate_as(token, input_shape(type), scope).value();
}

Invocation invoke_from_job(const Invocation& caller, const workflow::Job& job, const JobVariant& variant,
                           const InputEvaluator& evaluate) {
  Invocation callee{.workflow = caller.workflow->calls.at(job.id),
                    .github = caller.github,
                    .vars = caller.vars,
                    .github_token = caller.github_token,
                    .permissions = caller.permissions_of(job),
                    .name_prefix = variant.display_name + " / "};
  IgnoreCaseMap<Token> with = job.call->with.by_key();
  Object inputs;
  for (const Input& input : callee.definition().triggers.call_inputs) {
    const Token& given = with[input.name];
    inputs.set(input.name, evaluate(given.is_null() ? input.default_value : given, input.type, variant.scope));
  }
  callee.inputs = std::move(inputs);
  return callee;
}

StringMap secrets_for_call(const Invocation& caller, const workflow::Job& job, const JobVariant& variant) {
  if (job.call->inherits_secrets) return caller.secrets;
  Scope scope = variant.scope;
  scope.contexts["secrets"] = workflow::object_of_strings(caller.secrets).with("GITHUB_TOKEN", caller.github_token);
  scope.contexts["github"] = caller.github.with("token", caller.github_token);
  StringMap secrets;
  try {
    for (auto& [name, value] : evaluate_string_map(job.call->secrets, scope)) {
      if (!value.empty()) secrets[name] = std::move(value);
    }
  } catch (const workflow::TemplateError& error) {
    // The cause may quote a secret, and nothing masks what the planner says.
    workflow::throw_problem(error.problems().front().position, "This secret cannot be evaluated to a string",
                            "check what its functions are given");
  }
  return secrets;
}

const std::optional<workflow::Permissions>& Invocation::permissions_of(const workflow::Job& job) const {
  return job.permissions ? job.permissions : definition().permissions ? definition().permissions : permissions;
}

}  // namespace harrier::planner
