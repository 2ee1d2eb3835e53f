#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/columns.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "cli/commands.hpp"
#include "cli/run/value_flags.hpp"
#include "daemon/resources/hardware.hpp"
#include "daemon/state/state_folder.hpp"
#include "devices/health/probe.hpp"
#include "planner/job_list.hpp"

namespace harrier::cli {
namespace {

using planner::ListedJob;
using workflow::Array;
using workflow::Object;
using workflow::Value;

/// The folder that holds the file's `.github`, else the current one. `file` is absolute.
fs::path repository_of(const fs::path& file) {
  for (fs::path folder = file.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (folder.filename() == ".github") return folder.parent_path();
  }
  return fs::current_path();
}

/// With no git to ask, a run is taken to be on the branch `main`.
Value github_context(const fs::path& repository) {
  return Object{{"repository", "local/" + repository.filename().string()},
                {"repository_owner", "local"},
                {"ref", "refs/heads/main"},
                {"ref_name", "main"},
                {"ref_type", "branch"}};
}

struct Host {
  config::Config config;
  /// Without those of the configuration's pools.
  std::vector<daemon::StoredRunner> runners;
};

Value pool_name(const ListedJob& job, const config::Config& config) {
  const config::Pool* pool = job.labels_are_known ? config.pool_for(job.labels, job.runner_group) : nullptr;
  return pool != nullptr ? Value(pool->name) : Value();
}

std::vector<std::string> runner_names(const ListedJob& job, const Host& host) {
  std::vector<std::string> names;
  for (const daemon::StoredRunner& runner : host.runners) {
    const config::Pool own{.labels = runner.registration.labels, .default_labels = false, .runner_group = runner.group};
    if (job.labels_are_known && own.takes(job.labels, job.runner_group)) names.push_back(runner.registration.name);
  }
  return names;
}

/// JSON has no word for the `.inf` and `.nan` that a matrix may hold, so they become strings.
Value fit_for_json(const Value& value) {
  if (value.is_primitive()) return std::isfinite(value.number()) ? value : value.to_string();
  Array items;
  for (const Value& item : value.array()) items.push_back(fit_for_json(item));
  Object members;
  for (const auto& [key, member] : value.object()) members.set(key, fit_for_json(member));
  return value.is_array() ? Value(std::move(items)) : Value(std::move(members));
}

void print_json(const std::vector<ListedJob>& jobs, const Host& host) {
  Array entries;
  for (const ListedJob& job : jobs) {
    entries.emplace_back(Object{{"id", job.id},
                                {"name", job.name},
                                {"labels", Array(job.labels.begin(), job.labels.end())},
                                {"needs", Array(job.needs.begin(), job.needs.end())},
                                {"matrix", fit_for_json(job.matrix)},
                                {"pool", pool_name(job, host.config)}});
    const std::vector<std::string> runners = runner_names(job, host);
    if (!runners.empty()) entries.back() = entries.back().with("runners", Array(runners.begin(), runners.end()));
  }
  fmt::print("{}\n", repair_utf8(to_json(Object{{"jobs", std::move(entries)}})));
}

void print_table(const std::vector<ListedJob>& jobs, const Host& host) {
  std::vector<std::vector<std::string>> rows{{"JOB", "LABELS", "POOL", "NEEDS"}};
  std::vector<std::string> notes;
  for (const ListedJob& job : jobs) {
    std::string labels = join(job.labels, ",");
    if (!job.runner_group.empty()) labels += fmt::format("{}(group {})", labels.empty() ? "" : " ", job.runner_group);
    std::string taker = pool_name(job, host.config).string();
    if (const std::vector<std::string> runners = runner_names(job, host); taker.empty() && !runners.empty())
      taker =
          "runner " + runners.front() + (runners.size() == 1 ? "" : fmt::format(" and {} more", runners.size() - 1));
    rows.push_back({job.name, std::move(labels), taker, join(job.needs, ",")});
    if (!job.open_because.empty()) notes.push_back(fmt::format("{} is listed once: {}", job.name, job.open_because));
    if (taker.empty() && job.labels_are_known && !(host.config.pools.empty() && host.runners.empty()))
      notes.push_back(fmt::format("No pool {}takes {}", host.runners.empty() ? "" : "or runner ", job.name));
  }
  for (std::vector<std::string>& row : rows) std::ranges::replace(row, std::string(), "-");
  fmt::print("{}", format_table(std::move(rows)));
  fmt::print("{} job{}\n", jobs.size(), jobs.size() == 1 ? "" : "s");
  for (const std::string& note : notes) fmt::print("{}\n", without_control_characters(note));
}

class PlanCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("WORKFLOW", &workflow_file_, "The workflow file");
    arguments.flag("--json", &json_, "Print JSON");
    arguments.option("--config", "FILE", &config_file_, "Say which pool of this configuration takes each job");
    arguments.option("--event", "NAME", &event_, "The event (push, else the workflow's first trigger)");
    arguments.option("--input", "NAME=VALUE", &inputs_, "An input of workflow_dispatch or workflow_call");
    arguments.option("--var", "NAME=VALUE", &vars_, "A value of the vars context");
    arguments.option("--var-file", "FILE", &var_files_, "Values of the vars context, as NAME=VALUE lines");
    arguments.option("--actions", "DIR", &actions_folder_, "Other repositories' workflows, under DIR/owner/repo");
  }

  Task<int> run(fs::path state_dir) override {
    config::Config config = read_config();
    devices::Inventory inventory;
    if (daemon::manages_devices(config)) inventory = co_await devices::discover(config.hardware);
    daemon::fit_pools_to_hardware(config, inventory);
    const std::vector<ListedJob> jobs = planner::list_jobs(read_request());
    Host host{config, daemon::StateFolder(state_dir).readable_runners()};
    std::erase_if(host.runners, [&config](const daemon::StoredRunner& runner) {
      return std::ranges::any_of(config.pools,
                                 [&](const config::Pool& pool) { return iequals(pool.name, runner.pool); });
    });
    if (json_) {
      print_json(jobs, host);
    } else {
      print_table(jobs, host);
    }
    co_return 0;
  }

 private:
  config::Config read_config() const {
    if (!config_file_.empty()) return config::load_config(config_file_);
    const fs::path standard = service_config_file();
    return is_readable(standard) ? config::load_config(standard) : config::Config();
  }

  planner::RunRequest read_request() const {
    if (!actions_folder_.empty() && !is_folder(actions_folder_)) {
      throw UsageError("--actions: {} is not a folder", actions_folder_);
    }
    const std::string bytes = planner::read_workflow_file(workflow_file_);
    const fs::path file = absolute_path(workflow_file_).lexically_normal();
    const fs::path repository = repository_of(file);
    const fs::path path = is_within(file, repository) ? relative_to(file, repository) : fs::path(workflow_file_);
    planner::FolderWorkflowSource source(repository, actions_folder_);
    return {.workflow = planner::load_workflow(path.string(), bytes, source),
            .event = event_,
            .github = github_context(repository),
            .inputs = read_inputs(inputs_),
            .vars = read_values("--var", var_files_, vars_)};
  }

  std::string workflow_file_;
  bool json_ = false;
  std::string config_file_;
  std::string event_;
  std::vector<std::string> inputs_;
  std::vector<std::string> vars_;
  std::vector<std::string> var_files_;
  std::string actions_folder_;
};

}  // namespace

std::unique_ptr<Command> make_plan_command() {
  return std::make_unique<PlanCommand>();
}

}  // namespace harrier::cli
