#include "workflow/scheduling.hpp"

#include <fmt/core.h>

#include <set>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/shape.hpp"

namespace harrier::workflow {
namespace {

constexpr std::size_t max_group_length = 400;

const Token& group_of(const Token& concurrency) {
  return concurrency.is_mapping() ? concurrency["group"] : concurrency;
}

}  // namespace

Shape runs_on_shape() {
  using namespace shapes;
  const Shape labels = non_empty_string() | sequence_of(non_empty_string());
  return labels | record({{"group", non_empty_string()}, {"labels", labels}});
}

void check_runs_on(const Token& runs_on, Problems& problems) {
  const Token& group = runs_on["group"];
  const std::vector<std::string_view> parts = split(group.text(), '/');
  if (!group.is_string() || parts.size() == 1) return;
  const bool has_prefix =
      parts[0] == "org" || parts[0] == "organization" || parts[0] == "ent" || parts[0] == "enterprise";
  if (parts.size() == 2 && has_prefix && !parts[1].empty()) return;
  problems.add(group.position(), fmt::format("Invalid runs-on group name '{}'", group.text()),
               "write one name, alone or after 'organization/' or 'enterprise/'");
}

RunsOn evaluate_runs_on(const Token& runs_on, const Scope& scope) {
  static const Shape shape = runs_on_shape();
  const Token evaluated = evaluate_as(runs_on, shape, scope);
  Problems problems;
  check_runs_on(evaluated, problems);
  problems.throw_if_any();

  const std::string& group = evaluated["group"].text();
  RunsOn result{.group = group.substr(group.find('/') + 1)};
  const Token& labels = evaluated.is_mapping() ? evaluated["labels"] : evaluated;
  std::set<std::string, IgnoreCaseLess> seen;
  for (const Token& label : labels.is_string() ? Token::Items{labels} : labels.items()) {
    if (seen.insert(label.text()).second) result.labels.push_back(label.text());
  }
  if (result.labels.empty() && result.group.empty()) {
    throw_problem(runs_on.position(), "'runs-on' names no label and no group", "name one, such as 'self-hosted'");
  }
  return result;
}

Shape concurrency_shape() {
  using namespace shapes;
  return string() | record({{"group", non_empty_string(), required},
                            {"cancel-in-progress", boolean()},
                            {"queue", choice("single max")}});
}

void check_concurrency(const Token& concurrency, Problems& problems) {
  const Token& group = group_of(concurrency);
  if (group.is_string() && utf16_prefix(group.text(), max_group_length).size() < group.text().size()) {
    problems.add(group.position(),
                 fmt::format("Concurrency group name must be less than {} characters", max_group_length), "shorten it");
  }
  const Token& queue = concurrency["queue"];
  if (queue.is_string() && queue.text() == "max" && concurrency["cancel-in-progress"].value().boolean()) {
    problems.add(queue.position(), "'queue: max' cannot be combined with 'cancel-in-progress: true'",
                 "remove one of them");
  }
}

std::optional<Concurrency> evaluate_concurrency(const Token& concurrency, const Scope& scope) {
  static const Shape shape = concurrency_shape();
  if (concurrency.is_null()) return std::nullopt;
  const Token evaluated = evaluate_as(concurrency, shape, scope);
  Problems problems;
  check_concurrency(evaluated, problems);
  if (group_of(evaluated).text().empty()) {
    problems.add(concurrency.position(), "Concurrency group name cannot be empty",
                 "add a fallback such as || github.ref");
  }
  problems.throw_if_any();
  return Concurrency{.group = group_of(evaluated).text(),
                     .cancel_in_progress = evaluated["cancel-in-progress"].value().boolean(),
                     .queues = evaluated["queue"].text() == "max"};
}

Shape environment_shape() {
  using namespace shapes;
  return string() | record({{"name", string(), required},
                            {"url", string().allowing("steps job runner env")},
                            {"deployment", boolean()}});
}

std::optional<Environment> evaluate_environment(const Token& environment, const Scope& scope) {
  static const Shape shape = environment_shape();
  // A mapping that is written out keeps its `url` for the runner, which has the contexts that it may name.
  const Token source = environment.has("name") ? environment : evaluate_as(environment, shape, scope);
  std::string name = evaluate_string(source.is_mapping() ? source["name"] : source, scope);
  if (name.empty()) return std::nullopt;
  return Environment{std::move(name), source["url"]};
}

}  // namespace harrier::workflow
