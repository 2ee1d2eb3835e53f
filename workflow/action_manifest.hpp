#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "workflow/step.hpp"
#include "workflow/template.hpp"

namespace harrier::workflow {

struct ActionInput {
  std::string name;
  /// For evaluate_string(); the empty string if the file gives none.
  Token default_value;
  std::optional<std::string> deprecation_message;
};

struct NodeAction {
  /// "node12", "node16", "node20" or "node24", in lower case.
  std::string version;
  /// Paths within the action's folder; `pre` and `post` are empty if there is none.
  std::string main;
  std::string pre;
  std::string post;
  /// Expressions, to be evaluated as they are: these get no implicit `success() &&`.
  std::string pre_if = "always()";
  std::string post_if = "always()";
};

struct DockerAction {
  /// "docker://IMAGE", or the path of a Dockerfile.
  std::string image;
  /// Each is empty if there is none.
  std::string entrypoint;
  std::string pre_entrypoint;
  std::string post_entrypoint;
  std::string pre_if = "always()";
  std::string post_if = "always()";
  /// For evaluate_strings() and evaluate_string_map(); null if absent.
  Token args;
  Token env;
};

struct CompositeAction {
  std::vector<Step> steps;
  /// A mapping from each output's name to its `value`, for evaluate_string_map(); null if there is none.
  Token outputs;
};

/// Code that is built into the official runner.
struct PluginAction {
  std::string name;
};

/// An action.yml.
struct ActionManifest {
  std::string name;
  std::string description;
  std::vector<ActionInput> inputs;
  std::variant<NodeAction, DockerAction, CompositeAction, PluginAction> runs;
};

/// Accepts and refuses what the official runner does. `bytes` is the file as it was saved; `file_name` is for messages.
/// Throws TemplateError; the official runner logs each problem's runner_text(), then "Failed to load FILE".
ActionManifest parse_action_manifest(std::string_view bytes, std::string_view file_name);

}  // namespace harrier::workflow
