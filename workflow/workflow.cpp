#include "workflow/workflow.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/matrix.hpp"
#include "workflow/scheduling.hpp"
#include "workflow/step_reader.hpp"
#include "workflow/workflow_shape.hpp"
#include "workflow/yaml.hpp"

namespace harrier::workflow {
namespace {

std::optional<Permissions> permissions_of(const Token& owner) {
  if (!owner.has("permissions")) return std::nullopt;
  return read_permissions(owner["permissions"]);
}

Call read_call(const Token& job, Problems& problems) {
  Call call{.uses = job["uses"], .with = job["with"], .inherits_secrets = job["secrets"].is_string()};
  if (!call.inherits_secrets) call.secrets = job["secrets"];

  const std::string& text = call.uses.text();
  const bool is_local = text.starts_with("./") || text.starts_with("$/");
  const auto halves = split_once(text, "@");
  std::vector<std::string> parts = split_list(halves ? halves->first : text, "/");
  const std::size_t repository_parts = is_local ? 1 : 2;
  const bool has_ref = halves && !halves->second.empty();
  const bool leaves_repository = std::ranges::find(parts, "..") != parts.end();
  if (parts.size() <= repository_parts || (is_local ? halves.has_value() : !has_ref) || leaves_repository ||
      !(iends_with(parts.back(), ".yml") || iends_with(parts.back(), ".yaml"))) {
    problems.add(call.uses.position(), fmt::format("Invalid workflow reference '{}'", text),
                 "write './.github/workflows/FILE.yml' or 'OWNER/REPO/.github/workflows/FILE.yml@REF'");
    return call;
  }
  if (!is_local) {
    call.repository = parts[0] + "/" + parts[1];
    call.ref = halves->second;
  }
  parts.erase(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(repository_parts));
  call.path = join(parts, "/");
  return call;
}

/// An empty image means no container. For a service, only an expression may say so.
void check_image(const Token& container, bool is_service, Problems& problems) {
  const bool is_missing =
      is_service && container.is_mapping() && container["image"].text().empty() && !has_expression(container);
  const Token& image = container.is_mapping() ? container["image"] : container;
  if (is_missing || (image.is_string() && image.text() == "docker://")) {
    problems.add(container.position(), "Container image cannot be empty", "name one under 'image'");
  }
}

Job read_job(const Token& id, const Token& token, Problems& problems) {
  check_id(id, problems);
  Job job{.id = id.text(),
          .position = id.position(),
          .name = token["name"],
          .condition = Token::expression(read_condition(token["if"], job_condition_names(), problems),
                                         token.has("if") ? token["if"].position() : id.position()),
          .strategy = token["strategy"],
          .concurrency = token["concurrency"],
          .permissions = permissions_of(token),
          .runs_on = token["runs-on"],
          .timeout_minutes = token["timeout-minutes"],
          .cancel_timeout_minutes = token["cancel-timeout-minutes"],
          .continue_on_error = token["continue-on-error"],
          .environment = token["environment"],
          .env = token["env"],
          .defaults = token["defaults"],
          .container = token["container"],
          .services = token["services"],
          .outputs = token["outputs"],
          .snapshot = token["snapshot"],
          .steps = read_steps(token["steps"], problems)};
  if (token.has("uses")) job.call = read_call(token, problems);
  check_strategy(job.strategy, problems);
  check_concurrency(job.concurrency, problems);
  if (job.concurrency.is_string() && job.concurrency.text().empty()) {
    problems.add(job.concurrency.position(), "Concurrency group name cannot be empty", "name one, or remove the key");
  }
  check_runs_on(job.runs_on, problems);
  check_image(job.container, false, problems);
  for (const auto& [name, service] : job.services.entries()) check_image(service, true, problems);
  return job;
}

Token::Items needs_of(const Token& job) {
  const Token& needs = job["needs"];
  return needs.is_string() ? Token::Items{needs} : needs.items();
}

void resolve_needs(const Token& written, std::vector<Job>& jobs, Problems& problems) {
  IgnoreCaseMap<std::size_t> index_by_id;
  std::vector<std::string> ids;
  for (const Job& job : jobs) {
    index_by_id.emplace(job.id, ids.size());
    ids.push_back(job.id);
  }
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    std::set<std::size_t> seen;
    for (const Token& need : needs_of(written.entries()[index].second)) {
      const auto found = index_by_id.find(need.text());
      if (found != index_by_id.end()) {
        if (seen.insert(found->second).second) jobs[index].needs.push_back(found->second);
      } else if (!problems.full()) {
        problems.add(need.position(), fmt::format("Job '{}' depends on unknown job '{}'.", ids[index], need.text()),
                     fmt::format("the nearest job is '{}'", nearest_word(utf16_prefix(need.text(), 100), ids)));
      }
    }
  }
}

void check_for_cycle(const Token& written, const std::vector<Job>& jobs, Problems& problems) {
  std::vector<std::size_t> unmet(jobs.size());
  std::vector<std::vector<std::size_t>> dependants(jobs.size());
  std::vector<std::size_t> ready;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    unmet[index] = jobs[index].needs.size();
    for (const std::size_t need : jobs[index].needs) dependants[need].push_back(index);
    if (unmet[index] == 0) ready.push_back(index);
  }
  for (std::size_t at = 0; at < ready.size(); ++at) {
    for (const std::size_t dependant : dependants[ready[at]]) {
      if (--unmet[dependant] == 0) ready.push_back(dependant);
    }
  }
  if (ready.size() == jobs.size()) return;

  // Every job that is left needs another that is left, so following those needs ends up going round a cycle.
  const auto is_left = [&](std::size_t index) { return unmet[index] > 0; };
  const auto next = [&](std::size_t index) { return *std::ranges::find_if(jobs[index].needs, is_left); };
  std::size_t start = 0;
  while (!is_left(start)) ++start;
  for (std::vector<bool> visited(jobs.size()); !visited[start]; start = next(start)) visited[start] = true;
  std::size_t index = start;
  do {
    problems.add(written.entries()[index].second["needs"].position(),
                 fmt::format("Job '{}' depends on job '{}' which creates a cycle in the dependency graph.",
                             jobs[index].id, jobs[next(index)].id),
                 "remove one of the needs in the cycle");
    index = next(index);
  } while (index != start);
}

}  // namespace

Workflow parse_workflow(std::string_view bytes, std::string_view file_name) {
  const Token root = read_template(read_yaml(bytes, file_name), workflow_shape());
  Problems problems;
  Workflow workflow{.name = root["name"].text(),
                    .run_name = root["run-name"],
                    .triggers = read_triggers(root["on"], problems),
                    .env = root["env"],
                    .defaults = root["defaults"],
                    .concurrency = root["concurrency"],
                    .permissions = permissions_of(root)};
  check_concurrency(workflow.concurrency, problems);
  const Token& jobs = root["jobs"];
  for (const auto& [id, job] : jobs.entries()) workflow.jobs.push_back(read_job(id, job, problems));
  if (workflow.jobs.empty()) {
    problems.add(jobs.position(), "The workflow must contain at least one job with no dependencies.", "add one");
  }
  resolve_needs(jobs, workflow.jobs, problems);
  check_for_cycle(jobs, workflow.jobs, problems);
  problems.throw_if_any();
  return workflow;
}

}  // namespace harrier::workflow
