#include "worker/actions/node_runtime.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "executors/node_programs.hpp"

namespace harrier::worker {
namespace {

constexpr std::string_view force_24 = "FORCE_JAVASCRIPT_ACTIONS_TO_NODE24";
constexpr std::string_view allow_20 = "ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION";

}  // namespace

NodeChoice choose_node(std::string_view declared, const NodePolicy& policy) {
  if (iequals(declared, "node24") || policy.require_24) return {24};
  const auto source_of = [&](std::string_view name) {
    return policy.step_environment.contains(name) ? &policy.step_environment : &policy.runner_environment;
  };
  const bool forces_24 = is_switched_on(value_or_empty(*source_of(force_24), force_24));
  const bool allows_20 = is_switched_on(value_or_empty(*source_of(allow_20), allow_20));
  const int usual = policy.default_to_24 ? 24 : 20;
  const auto has_both = [](const StringMap& source) { return source.contains(force_24) && source.contains(allow_20); };
  if (forces_24 && allows_20 && (has_both(policy.step_environment) || has_both(policy.runner_environment))) {
    return {usual, fmt::format("Both {} and {} are set, which contradict each other; using the default, Node {}.",
                               force_24, allow_20, usual)};
  }
  if (policy.default_to_24) return {allows_20 ? 20 : 24};
  return {forces_24 ? 24 : 20};
}

NodeFinder::NodeFinder(std::map<int, fs::path> configured, const fs::path& harrier_program, StringMap environment)
    : configured_(std::move(configured)),
      program_folder_(harrier_program.parent_path()),
      environment_(std::move(environment)) {}

std::map<int, fs::path> NodeFinder::bundled() const {
  std::map<int, fs::path> found = executors::nodes_in(program_folder_ / "externals");
  // Beside a folder such as C:\Harrier, any user can make one.
  if (platform().has_linux_kernel) found.merge(executors::nodes_in(program_folder_.parent_path() / "lib/harrier"));
  return found;
}

std::vector<fs::path> NodeFinder::on_search_path() const {
  std::vector<fs::path> found;
  std::set<fs::path> seen;
  for (const std::string& folder : split_list(value_or_empty(environment_, "PATH"), platform().list_separator)) {
    for (const char* name : {"node", "nodejs", "node20", "node24"}) {
      const fs::path program = fs::path(folder) / fmt::format("{}{}", name, platform().program_suffix);
      std::error_code ignored;
      if (program.is_absolute() && is_file(program) && seen.insert(fs::canonical(program, ignored)).second)
        found.push_back(program);
    }
  }
  return found;
}

std::vector<NodeRuntime> NodeFinder::programs() const {
  std::vector<NodeRuntime> all;
  for (const auto& [major, program] : configured_) all.push_back({major, program});
  for (const auto& [major, program] : bundled()) all.push_back({major, program});
  for (const fs::path& program : on_search_path()) all.push_back({0, program});
  return all;
}

Task<> NodeFinder::probe_system(executors::Executor* host) {
  std::map<int, fs::path> found;
  const std::vector<fs::path> programs = on_search_path();
  for (const fs::path& program : programs) {
    // With the runner's variables, which a version manager's shim needs.
    const executors::NodeVersion version = co_await executors::ask_node_version(host, program, environment_);
    if (version.major >= oldest_usable_node) found.try_emplace(version.major, program);
  }
  system_ = std::move(found);
}

Task<NodeRuntime> NodeFinder::find(int major, executors::Executor* host) {
  if (configured_.contains(major) && !is_file(configured_[major])) {
    throw Error("The configuration names {} as Node {}, but the job's user finds no file there.",
                configured_[major].string(), major);
  }
  std::map<int, fs::path> known = configured_;
  known.merge(bundled());
  if (!known.contains(major)) {
    if (!system_) co_await probe_system(host);
    known.insert(system_->begin(), system_->end());
  }
  if (known.empty()) {
    throw Error("This action needs Node {}, and the runner has no Node at all. {} on its host.", major,
                platform().has_linux_kernel ? fmt::format("Run `harrier node install {}`", major)
                                            : "Install Harrier's package again");
  }
  const auto nearest = std::ranges::min_element(
      known, [major](const auto& left, const auto& right) { return is_nearer(left.first, right.first, major); });
  NodeRuntime runtime{nearest->first, nearest->second};
  co_return runtime;
}

}  // namespace harrier::worker
