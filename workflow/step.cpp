#include "workflow/step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text/text.hpp"
#include "workflow/lexical.hpp"
#include "workflow/shape.hpp"
#include "workflow/step_reader.hpp"

namespace harrier::workflow {
namespace {

constexpr std::size_t max_id_length = 100;
using ReferenceKind = ActionReference::Kind;

ActionReference read_reference(const Token& uses, Problems& problems) {
  const std::string& text = uses.text();
  if (text.starts_with("docker://")) return {.kind = ReferenceKind::docker, .image = text.substr(9)};
  if (text.starts_with("./") || text.starts_with(".\\")) return {.kind = ReferenceKind::local, .path = text};
  if (text.starts_with("$/")) {
    const std::size_t start = std::min(text.find_first_not_of('/', 1), text.size());
    if (start < text.size()) return {.kind = ReferenceKind::self, .path = text.substr(start)};
  }
  const std::vector<std::string_view> halves = split(text, '@');
  const std::vector<std::string> folders = split_list(halves[0], "/\\");
  if (halves.size() != 2 || halves[1].empty() || folders.size() < 2) {
    problems.add(uses.position(), fmt::format("Expected format {{org}}/{{repo}}[/path]@ref. Actual '{}'", text),
                 "or start it with './', '$/' or 'docker://'");
    return {};
  }
  return {.kind = ReferenceKind::repository,
          .name = folders[0] + "/" + folders[1],
          .ref = std::string(halves[1]),
          .path = join({folders.begin() + 2, folders.end()}, "/")};
}

Token script_inputs(const Token& step) {
  Token::Entries inputs{{Token::literal("script"), step["run"]}};
  if (step.has("working-directory")) inputs.emplace_back(Token::literal("workingDirectory"), step["working-directory"]);
  if (step.has("shell")) inputs.emplace_back(Token::literal("shell"), step["shell"]);
  return Token::mapping(std::move(inputs));
}

std::string id_stem(const ActionReference& reference) {
  switch (reference.kind) {
    case ReferenceKind::repository: return reference.name;
    case ReferenceKind::local: return "self";
    case ReferenceKind::self: return "selfRepository";
    case ReferenceKind::docker: return reference.image.empty() ? "run" : reference.image;
    default: return "run";
  }
}

class StepReader {
 public:
  explicit StepReader(Problems& problems) : problems_(problems) {}

  std::vector<Step> read(const Token& sequence) {
    for (const Token& item : sequence.items()) {
      if (item.has("parallel")) {
        read_parallel(item["parallel"]);
      } else {
        steps_.push_back(item.has("run") || item.has("uses") ? read_action(item) : read_control(item));
      }
    }
    return std::move(steps_);
  }

 private:
  Step read_action(const Token& item) {
    static const Scope condition_names = scope_of_names(
        "github inputs vars needs strategy matrix steps job runner env success() failure() cancelled() always() "
        "hashFiles()");
    Step step;
    if (item.has("uses")) step.reference = read_reference(item["uses"], problems_);
    step.context_name = name_step(item["id"], id_stem(step.reference));
    step.display_name = item["name"];
    step.condition = read_condition(item["if"], condition_names, problems_);
    step.continue_on_error = item["continue-on-error"];
    step.timeout_minutes = item["timeout-minutes"];
    step.env = item["env"];
    step.inputs = item.has("run") ? script_inputs(item) : item["with"];
    step.background = item["background"].value().boolean();
    return step;
  }

  Step read_control(const Token& item) {
    Step step{.condition = "always()", .continue_on_error = item["continue-on-error"]};
    const std::string_view key = item.has("wait") ? "wait" : item.has("cancel") ? "cancel" : "wait-all";
    const Token& value = item[key];
    if (key == "wait-all") {
      step.kind = Step::Kind::wait_all;
      if (!value.is_null() && !value.value().boolean()) {
        problems_.add(value.position(), "The value of 'wait-all' must be true or omitted", "or remove the step");
      }
    } else {
      step.kind = key == "wait" ? Step::Kind::wait : Step::Kind::cancel;
      for (const Token& target : value.is_sequence() ? value.items() : Token::Items{value}) add_target(step, target);
    }
    step.context_name = name_step(item["id"], key);
    step.display_name = item["name"];
    return step;
  }

  void add_target(Step& step, const Token& target) {
    const auto found = written_ids_.find(target.text());
    if (found != written_ids_.end()) {
      step.targets.push_back(*found);
    } else {
      problems_.add(target.position(), fmt::format("Step references unknown step ID '{}'", target.text()),
                    "name the id of an earlier step");
    }
  }

  void read_parallel(const Token& sequence) {
    Step wait{.kind = Step::Kind::wait, .display_name = Token::literal("Parallel group"), .condition = "always()"};
    wait.context_name = generate_id("parallel");
    wait.parallel_group = wait.context_name;
    for (const Token& item : sequence.items()) {
      Step& step = steps_.emplace_back(read_action(item));
      step.background = true;
      step.parallel_group = wait.parallel_group;
      wait.targets.push_back(step.context_name);
    }
    steps_.push_back(std::move(wait));
  }

  std::string name_step(const Token& id, std::string_view stem) {
    if (id.is_null()) return generate_id(stem);
    check_id(id, problems_);
    if (!written_ids_.insert(id.text()).second) {
      problems_.add(id.position(),
                    fmt::format("The identifier '{}' may not be used more than once within the same scope.", id.text()),
                    "rename one of the steps");
    }
    return id.text();
  }

  std::string generate_id(std::string_view stem) {
    std::string base = fmt::format("__{}", stem.substr(0, max_id_length - 2));
    std::ranges::replace_if(base, [](char c) { return !is_identifier_character(c); }, '_');
    for (int& uses = stem_uses_[base];;) {
      const std::string suffix = ++uses == 1 ? "" : fmt::format("_{}", uses);
      std::string id = base.substr(0, max_id_length - suffix.size()) + suffix;
      if (generated_ids_.insert(id).second) return id;
    }
  }

  Problems& problems_;
  std::vector<Step> steps_;
  std::set<std::string, IgnoreCaseLess> written_ids_;
  std::set<std::string, IgnoreCaseLess> generated_ids_;
  IgnoreCaseMap<int> stem_uses_;
};

std::string reference_text(const ActionReference& reference) {
  if (reference.kind == ReferenceKind::docker) return reference.image;
  std::string text = reference.name;
  if (!text.empty() && !reference.path.empty()) text += '/';
  text += reference.path;
  return reference.ref.empty() ? text : text + "@" + reference.ref;
}

Token default_name(const Step& step) {
  switch (step.kind) {
    case Step::Kind::wait: return Token::literal("Wait");
    case Step::Kind::wait_all: return Token::literal("Wait for all");
    case Step::Kind::cancel: return Token::literal("Cancel");
    default:
      return step.reference.kind == ReferenceKind::script ? step.inputs["script"]
                                                          : Token::literal(reference_text(step.reference));
  }
}

}  // namespace

std::vector<Step> read_steps(const Token& sequence, Problems& problems) {
  return StepReader(problems).read(sequence);
}

std::string read_condition(const Token& token, const Scope& allowed, Problems& problems) {
  try {
    Expression::parse(token.text(), allowed);
    return with_implicit_success(token.text());
  } catch (const ExpressionError& error) {
    problems.add(token.position(), error.what(), fix_for_expression(error, allowed));
    return {};
  }
}

void check_id(const Token& id, Problems& problems) {
  const std::string& text = id.text();
  if (!is_identifier(text) || text.size() >= max_id_length) {
    problems.add(id.position(),
                 fmt::format("The identifier '{}' is invalid. IDs may only contain alphanumeric characters, '_', and "
                             "'-'. IDs must start with a letter or '_' and must be less than {} characters.",
                             text, max_id_length));
  } else if (text.starts_with("__")) {
    problems.add(id.position(),
                 fmt::format("The identifier '{}' is invalid. IDs starting with '__' are reserved.", text),
                 "rename it");
  }
}

StepName step_display_name(const Step& step, const Scope& scope) {
  const bool is_named = !step.display_name.is_null();
  const Token token = is_named ? step.display_name : default_name(step);
  StepName name{.is_final = can_evaluate(token, scope)};
  name.text = display_text(name.is_final ? Token::literal(evaluate_string(token, scope)) : token);
  if (!is_named && step.kind == Step::Kind::action && !name.text.empty()) name.text.insert(0, "Run ");
  return name;
}

}  // namespace harrier::workflow
