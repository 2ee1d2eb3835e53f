#include "planner/job_list.hpp"

#include <fmt/core.h>

#include "planner/invocation.hpp"
#include "workflow/problems.hpp"
#include "workflow/scheduling.hpp"

namespace harrier::planner {
namespace {

using workflow::Job;
using workflow::Scope;
using workflow::TemplateError;
using workflow::Token;
using workflow::Value;

/// An input that cannot be known yet is passed on as it is written, so that it shows in names and labels.
Value input_or_its_text(const Token& token, workflow::Input::Type type, const Scope& scope) {
  try {
    return evaluate_input(token, type, scope);
  } catch (const TemplateError&) {
    return display_text(token);
  }
}

void list_labels(ListedJob& listed, const Token& runs_on, const Scope& scope) {
  try {
    workflow::RunsOn evaluated = evaluate_runs_on(runs_on, scope);
    listed.labels = std::move(evaluated.labels);
    listed.runner_group = std::move(evaluated.group);
    listed.labels_are_known = !contains(join(listed.labels, " ") + listed.runner_group, "${{");
  } catch (const TemplateError&) {
    const Token& labels = runs_on.is_mapping() ? runs_on["labels"] : runs_on;
    for (const Token& label : labels.is_sequence() || labels.is_null() ? labels.items() : Token::Items{labels}) {
      listed.labels.push_back(display_text(label));
    }
    listed.runner_group = display_text(runs_on["group"]);
    listed.labels_are_known = false;
  }
}

class Lister {
 public:
  /// `caller` has what the jobs of this workflow inherit.
  void list_workflow(const Invocation& invocation, const ListedJob& caller) {
    const std::vector<Job>& jobs = invocation.definition().jobs;
    const std::string prefix = caller.id.empty() ? "" : caller.id + "/";
    for (const Job& job : jobs) {
      ListedJob listed{.id = prefix + job.id, .matrix = caller.matrix, .open_because = caller.open_because};
      for (const std::size_t need : job.needs) listed.needs.push_back(prefix + jobs[need].id);
      if (job.needs.empty()) listed.needs = caller.needs;
      list_job(invocation, job, std::move(listed));
    }
  }

  std::vector<ListedJob> jobs() && { return std::move(jobs_); }

 private:
  void list_job(const Invocation& invocation, const Job& job, ListedJob listed) {
    Scope scope = invocation.scope();
    if (job.needs.empty()) scope.contexts["needs"] = workflow::Object();
    // Only the matrix decides how many jobs there are: `max-parallel` may wait on `needs` all by itself.
    const bool has_matrix_key = job.strategy.has("matrix");
    const Token strategy_token = has_matrix_key && !can_evaluate(job.strategy, scope)
                                     ? Token::mapping({{Token::literal("matrix"), job.strategy["matrix"]}})
                                     : job.strategy;
    workflow::Strategy strategy;
    try {
      strategy = evaluate_strategy(strategy_token, scope);
    } catch (const workflow::MatrixTooLarge&) {
      throw;
    } catch (const TemplateError& error) {
      listed.open_because = can_evaluate(strategy_token, scope)
                                ? "its matrix is not known yet: " + error.problems().front().cause
                                : "its matrix waits on needs";
      return list_variant(invocation, job, {scope, unexpanded_name(invocation, job, scope)}, std::move(listed));
    }
    for (std::size_t index = 0; index < strategy.combinations.size(); ++index) {
      JobVariant variant = variant_of(invocation, job, scope, strategy, index);
      try {
        name_variant(variant, invocation, job);
      } catch (const TemplateError&) {
        // It keeps the name as it is written.
      }
      if (!strategy.combinations[index].matrix.is_null()) listed.matrix = strategy.combinations[index].matrix;
      list_variant(invocation, job, variant, listed);
    }
  }

  void list_variant(const Invocation& invocation, const Job& job, const JobVariant& variant, ListedJob listed) {
    if (++variants_ > max_jobs_per_run) {
      workflow::throw_problem(job.position, fmt::format("The run has more than {} jobs", max_jobs_per_run), "split it");
    }
    listed.name = variant.display_name;
    if (!job.call) {
      list_labels(listed, job.runs_on, variant.scope);
    } else if (invocation.workflow->calls.at(job.id)) {
      return list_workflow(invoke_from_job(invocation, job, variant, input_or_its_text), listed);
    } else {
      listed.labels_are_known = false;
      listed.open_because = job.call->uses.text() + " is not at hand";
    }
    jobs_.push_back(std::move(listed));
  }

  std::vector<ListedJob> jobs_;
  std::size_t variants_ = 0;
};

}  // namespace

std::vector<ListedJob> list_jobs(const RunRequest& request) {
  try {
    Lister lister;
    lister.list_workflow(invoke_from_event(request, MissingInputs::leave_empty), {});
    return std::move(lister).jobs();
  } catch (const TemplateError& error) {
    throw UsageError(error.command_line_text());
  }
}

}  // namespace harrier::planner
