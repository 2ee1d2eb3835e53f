#include "worker/commands/workflow_commands.hpp"

#include <algorithm>
#include <array>

namespace harrier::worker {
namespace {

constexpr std::array<std::string_view, 15> command_names{
    "add-mask", "add-matcher",    "add-path",   "debug",   "echo",       "endgroup",      "error",  "group",
    "notice",   "remove-matcher", "save-state", "set-env", "set-output", "stop-commands", "warning"};

/// The two ways to write a command differ in these alone. Each string lists the characters that are escaped.
struct Syntax {
  std::string_view header_end;
  char separator;
  std::string_view escaped_in_data;
  std::string_view escaped_in_values;
};

constexpr Syntax colon_syntax{"::", ',', "\r\n", "\r\n:,"};
constexpr Syntax bracket_syntax{"]", ';', ";\r\n]", ";\r\n]"};

std::string unescape(std::string_view text, std::string_view escaped) {
  std::string result(text);
  if (!contains(text, "%")) return result;
  for (const char c : escaped)
    result = replace_all(result, fmt::format("%{:02X}", static_cast<int>(c)), std::string_view(&c, 1));
  return replace_all(result, "%25", "%");
}

std::optional<WorkflowCommand> parse(std::string_view text, const Syntax& syntax,
                                     const std::function<bool(const std::string&)>& is_known) {
  const auto parts = split_once(text, syntax.header_end);
  if (!parts) return std::nullopt;
  const auto [name, properties] = split_once(parts->first, " ").value_or(std::pair(parts->first, std::string_view()));
  WorkflowCommand command{.name = to_lower(name)};
  if (!is_known(command.name)) return std::nullopt;
  for (const std::string_view property :
       split(&syntax == &colon_syntax ? trim(properties) : properties, syntax.separator)) {
    const auto pair = split_once(property, "=");
    if (pair && !pair->first.empty() && !pair->second.empty()) {
      command.properties[std::string(pair->first)] = unescape(pair->second, syntax.escaped_in_values);
    }
  }
  command.data = unescape(parts->second, syntax.escaped_in_data);
  return command;
}

bool is_annotation(std::string_view name) {
  return name == "error" || name == "warning" || name == "notice";
}

std::string required_name(const WorkflowCommand& command) {
  std::string name = value_or_empty(command.properties, "name");
  if (name.empty()) throw Error("Required field 'name' is missing in ##[{}] command.", command.name);
  return name;
}

}  // namespace

std::optional<WorkflowCommand> parse_workflow_command(std::string_view line,
                                                      const std::function<bool(const std::string&)>& is_known) {
  if (const std::string_view start = trim_left(line); start.starts_with("::")) {
    if (std::optional<WorkflowCommand> command = parse(start.substr(2), colon_syntax, is_known)) return command;
  }
  const std::size_t bracket = line.find("##[");
  if (bracket == std::string_view::npos) return std::nullopt;
  return parse(line.substr(bracket + 3), bracket_syntax, is_known);
}

Annotation annotation_of(const WorkflowCommand& command, const fs::path& workspace) {
  const auto number = [&](const char* name) {
    const std::optional<std::int64_t> value = parse_integer(trim(value_or_empty(command.properties, name)));
    return value && std::in_range<std::int32_t>(*value) ? value : std::nullopt;
  };
  using Level = Annotation::Level;
  Annotation annotation{.level = command.name == "error"     ? Level::failure
                                 : command.name == "warning" ? Level::warning
                                                             : Level::notice,
                        .message = command.data,
                        .title = value_or_empty(command.properties, "title"),
                        .path = value_or_empty(command.properties, "file")};
  const std::string spelt = with_slashes(annotation.path);
  const std::string inside = with_slashes(workspace.string()) + '/';
  if (platform().ignores_case ? istarts_with(spelt, inside) : spelt.starts_with(inside))
    annotation.path = spelt.substr(inside.size());
  const std::int64_t line = number("line").value_or(number("endLine").value_or(0));
  const std::int64_t end_line = number("endLine").value_or(line);
  const std::int64_t column = number("col").value_or(number("endColumn").value_or(0));
  const std::int64_t end_column = number("endColumn").value_or(column);
  if (end_line >= line) std::tie(annotation.start_line, annotation.end_line) = std::pair(line, end_line);
  if (line != 0 && line == end_line && end_column >= column) {
    std::tie(annotation.start_column, annotation.end_column) = std::pair(column, end_column);
  }
  return annotation;
}

CommandInterpreter::CommandInterpreter(StepRun* run, Masker* masker, ProblemMatchers* matchers)
    : run_(*run), masker_(*masker), matchers_(*matchers), echo_(run->job.debugs_steps()) {}

bool CommandInterpreter::is_known(const std::string& name) const {
  if (resume_token_) return name == *resume_token_;
  if (name == "notice") return run_.job.message.flag("DistributedTask.EnhancedAnnotations");
  return std::binary_search(command_names.begin(), command_names.end(), name);
}

bool CommandInterpreter::is_allowed_by(std::string_view variable) const {
  return is_switched_on(run_.environment.host_variable(variable)) || is_switched_on(run_.env[variable].string());
}

bool CommandInterpreter::interpret(std::string_view line) {
  const std::optional<WorkflowCommand> command =
      parse_workflow_command(line, [this](const std::string& name) { return is_known(name); });
  if (!command) return false;
  if (resume_token_) {
    resume_token_.reset();
    run_.log.write(line);
    return true;
  }
  const bool hides_line = command->name == "add-mask" || command->name == "debug" || is_annotation(command->name);
  try {
    if (command->name == "stop-commands") stop_commands(command->data);
    if (resume_token_ || (echo_ && !hides_line)) run_.log.write(line);
    execute(*command);
  } catch (const Error& error) {
    run_.log.error(fmt::format("Unable to process command '{}' successfully.", hides_line ? command->name : line));
    run_.log.error(error.what());
    run_.command_failed = true;
  }
  return true;
}

void CommandInterpreter::execute(const WorkflowCommand& command) {
  const std::string& name = command.name;
  if (is_annotation(name))
    return run_.log.annotate(annotation_of(command, run_.paths.to_container(run_.job.folders.workspace.string())));
  if (name == "group" || name == "endgroup") return run_.log.write(fmt::format("##[{}]{}", name, command.data));
  if (name == "debug") return run_.log.debug(command.data);
  if (name == "add-mask") return add_mask(command.data);
  if (name == "set-output" || name == "save-state") return set_value(command);
  if (name == "set-env" || name == "add-path") return change_environment(command);
  if (name == "add-matcher" || name == "remove-matcher") return change_matchers(command);
  if (name == "echo") {
    const std::string_view value = trim(command.data);
    if (!iequals(value, "on") && !iequals(value, "off")) {
      throw Error("Invalid echo command value. Possible values can be: 'on', 'off'. Current value is: '{}'.",
                  command.data);
    }
    echo_ = iequals(value, "on");
  }
}

void CommandInterpreter::stop_commands(const std::string& token) {
  constexpr std::string_view opt_out = "ACTIONS_ALLOW_UNSECURE_STOPCOMMAND_TOKENS";
  const std::string lower = to_lower(token);
  const bool guessable = lower.empty() || lower == "pause-logging" ||
                         std::binary_search(command_names.begin(), command_names.end(), lower);
  if (guessable && !is_allowed_by(opt_out)) {
    throw Error(
        "The token of stop-commands may not be empty, 'pause-logging' or a command's name. Use a random one, or set {} "
        "to true.",
        opt_out);
  }
  if (token.size() > 6) masker_.add_value(token);
  resume_token_ = lower;
}

void CommandInterpreter::add_mask(const std::string& value) {
  if (trim(value).empty()) return run_.log.warning("Can't add secret mask for empty string in ##[add-mask] command.");
  if (echo_) run_.log.write("::add-mask::***");
  masker_.add_secret(value);
}

void CommandInterpreter::set_value(const WorkflowCommand& command) {
  const bool is_output = command.name == "set-output";
  if (run_.job.message.flag("DistributedTask.DeprecateStepOutputCommands")) {
    run_.log.warning(fmt::format("The `{}` command is deprecated. Write to the file that ${} names instead.",
                                 command.name, is_output ? "GITHUB_OUTPUT" : "GITHUB_STATE"));
  }
  const std::string name = required_name(command);
  if (is_output) run_.outputs.set(name, command.data);
  if (!is_output && run_.node != nullptr) run_.node->state.set(name, command.data);
}

void CommandInterpreter::change_environment(const WorkflowCommand& command) {
  constexpr std::string_view opt_in = "ACTIONS_ALLOW_UNSECURE_COMMANDS";
  const bool is_path = command.name == "add-path";
  if (!is_allowed_by(opt_in)) {
    throw Error("The `{}` command is disabled. Write to the file that ${} names instead, or set {} to true.",
                command.name, is_path ? "GITHUB_PATH" : "GITHUB_ENV", opt_in);
  }
  if (is_path) {
    if (command.data.empty()) throw Error("The add-path command names no folder.");
    run_.path_changes.push_back(command.data);
  } else if (iequals(required_name(command), "NODE_OPTIONS")) {
    run_.log.error("Can't update NODE_OPTIONS environment variable using ::set-env:: command.");
  } else {
    run_.env_changes.emplace_back(required_name(command), command.data);
  }
}

void CommandInterpreter::change_matchers(const WorkflowCommand& command) {
  const bool adding = command.name == "add-matcher";
  const std::string owner = adding ? "" : value_or_empty(command.properties, "owner");
  if (owner.empty() == command.data.empty()) {
    return run_.log.warning(adding ? "The add-matcher command needs a file."
                                   : "The remove-matcher command needs an owner or a file, and not both.");
  }
  if (!owner.empty()) return matchers_.remove(owner);
  const fs::path file = run_.job.folders.workspace / run_.paths.to_host(command.data);
  if (!is_file(file)) throw Error("Could not find file '{}'.", file.string());
  std::vector<ProblemMatcher> matchers = parse_problem_matchers(read_file(file));
  if (adding) return matchers_.add(std::move(matchers));
  for (const ProblemMatcher& matcher : matchers) matchers_.remove(matcher.owner);
}

}  // namespace harrier::worker
