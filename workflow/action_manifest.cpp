#include "workflow/action_manifest.hpp"

#include <fmt/core.h>

#include "base/text/text.hpp"
#include "workflow/problems.hpp"
#include "workflow/shape.hpp"
#include "workflow/step_reader.hpp"
#include "workflow/yaml.hpp"

namespace harrier::workflow {
namespace {

using namespace shapes;

constexpr std::string_view composite_contexts = "github inputs strategy matrix steps job runner env";

Shape composite_step_shape() {
  const auto in_step = [](const Shape& shape) { return shape.allowing(composite_contexts).allowing("hashFiles()"); };
  const auto step = [&](std::vector<ShapeKey> keys) {
    keys.insert(keys.end(), {{"name", in_step(string())},
                             {"id", non_empty_string()},
                             {"if", in_step(string()).allowing("success() failure() cancelled() always()")},
                             {"env", in_step(mapping_of(string()))},
                             {"continue-on-error", in_step(boolean())}});
    return record(std::move(keys));
  };
  return step({{"run", in_step(string()), required},
               {"shell", in_step(string()), required},
               {"working-directory", in_step(string())}}) |
         step({{"uses", non_empty_string(), required}, {"with", in_step(mapping_of(string()))}});
}

Shape runs_shape() {
  const auto with_strings = [](std::string_view names, std::vector<ShapeKey> keys) {
    for (std::string& name : split_list(names, " ")) keys.push_back({std::move(name), non_empty_string()});
    return record(std::move(keys));
  };
  return with_strings(
             "using image entrypoint pre-entrypoint pre-if post-entrypoint post-if",
             {{"args", sequence_of(string().allowing("inputs"))}, {"env", mapping_of(string()).allowing("inputs")}}) |
         with_strings("using main pre pre-if post post-if", {}) | with_strings("plugin", {}) |
         with_strings("using", {{"steps", sequence_of(composite_step_shape())}});
}

Shape manifest_shape() {
  const Shape input = record({{"default", string().allowing("github strategy matrix job runner hashFiles()")}});
  const Shape output = record({{"description", string()}, {"value", string().allowing(composite_contexts)}});
  return record({{"name", string()},
                 {"description", string()},
                 {"inputs", mapping_of(input.with_other_keys(anything()))},
                 {"outputs", mapping_of(output)},
                 {"runs", runs_shape()}})
      .with_other_keys(anything());
}

/// At the top level, a known key in another case is just another ignored key.
const Token& section(const Token& root, std::string_view name) {
  static const Token absent;
  for (const auto& [key, value] : root.entries()) {
    if (key.text() == name) return value;
  }
  return absent;
}

ActionInput read_input(const Token& name, const Token& definition) {
  ActionInput input{name.text(), definition.has("default") ? definition["default"] : Token::literal("")};
  if (definition.has("deprecationMessage")) {
    const Token& message = definition["deprecationMessage"];
    if (!message.is_string()) throw_problem(message.position(), "'deprecationMessage' must be a string", "quote it");
    input.deprecation_message = message.text();
  }
  return input;
}

std::string condition_or_always(const Token& token) {
  return token.is_null() ? "always()" : token.text();
}

CompositeAction read_composite(const Token& steps, const Token& outputs) {
  Problems problems;
  CompositeAction action{read_steps(steps, problems)};
  problems.throw_if_any();
  Token::Entries values;
  for (const auto& [name, definition] : outputs.entries()) {
    if (definition.has("value")) values.emplace_back(name, definition["value"]);
  }
  if (!values.empty()) action.outputs = Token::mapping(std::move(values), outputs.position());
  return action;
}

decltype(ActionManifest::runs) read_runs(const Token& runs, const Token& outputs) {
  if (runs.has("plugin")) return PluginAction{runs["plugin"].text()};
  const std::string kind = to_lower(runs["using"].text());
  const auto require = [&](std::string_view key, std::string_view complaint) -> const Token& {
    if (runs.has(key)) return runs[key];
    throw_problem(runs.position(), fmt::format("{} provided in {}.", complaint, runs.position().file_name()),
                  fmt::format("add '{}' under 'runs'", key));
  };
  if (kind == "docker") {
    return DockerAction{.image = require("image", "You are using a Container Action but an image is not").text(),
                        .entrypoint = runs["entrypoint"].text(),
                        .pre_entrypoint = runs["pre-entrypoint"].text(),
                        .post_entrypoint = runs["post-entrypoint"].text(),
                        .pre_if = condition_or_always(runs["pre-if"]),
                        .post_if = condition_or_always(runs["post-if"]),
                        .args = runs["args"],
                        .env = runs["env"]};
  }
  if (kind == "node12" || kind == "node16" || kind == "node20" || kind == "node24") {
    const Token& main = require("main", "You are using a JavaScript Action but there is not an entry JavaScript file");
    return NodeAction{.version = kind,
                      .main = main.text(),
                      .pre = runs["pre"].text(),
                      .post = runs["post"].text(),
                      .pre_if = condition_or_always(runs["pre-if"]),
                      .post_if = condition_or_always(runs["post-if"])};
  }
  if (kind == "composite") {
    return read_composite(require("steps", "You are using a composite action but there are no steps"), outputs);
  }
  if (kind.empty()) {
    throw_problem(runs.position(),
                  "Missing 'using' value. 'using' requires 'composite', 'docker', 'node12', 'node16', 'node20' or "
                  "'node24'.");
  }
  throw_problem(
      runs["using"].position(),
      fmt::format("'using: {}' is not supported, use 'docker', 'node12', 'node16', 'node20' or 'node24' instead.",
                  runs["using"].text()));
}

}  // namespace

ActionManifest parse_action_manifest(std::string_view bytes, std::string_view file_name) {
  static const Shape shape = manifest_shape();
  const YamlRules rules{.max_depth = 100, .allow_anchors = false, .repair_encoding = true};
  const Token root = read_template(read_yaml(bytes, file_name, rules), shape);
  const Token& runs = section(root, "runs");
  if (runs.is_null())
    throw_problem(root.position(), fmt::format("Top level 'runs:' section is required for {}", file_name));

  ActionManifest manifest{.name = section(root, "name").text(), .description = section(root, "description").text()};
  for (const auto& [name, definition] : section(root, "inputs").entries()) {
    manifest.inputs.push_back(read_input(name, definition));
  }
  manifest.runs = read_runs(runs, section(root, "outputs"));
  return manifest;
}

}  // namespace harrier::workflow
