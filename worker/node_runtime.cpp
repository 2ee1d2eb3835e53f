#include "worker/node_runtime.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/log.hpp"
#include "base/process.hpp"

namespace harrier::worker {
namespace {

constexpr std::string_view force_24 = "FORCE_JAVASCRIPT_ACTIONS_TO_NODE24";
constexpr std::string_view allow_20 = "ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION";

std::string how_to_get_node(int major) {
  const std::string source =
      architecture() == "RISCV64"
          ? "nodejs.org has no riscv64 release: install the distribution's (`apt install nodejs`) or one from "
            "unofficial-builds.nodejs.org"
          : fmt::format("Install the linux-{} build from nodejs.org, or the distribution's (`apt install nodejs`)",
                        to_lower(architecture()));
  return fmt::format(
      "{}; then put it on the runner's PATH, or name it in the configuration under [node] as {} = \"/path/to/node\".",
      source, major);
}

/// 0 if it is no working Node.
Task<int> major_version_of(fs::path program) {
  // With the runner's variables, which a version manager's shim needs.
  ProcessSpec spec{
      .program = program, .arguments = {program, "--version"}, .environment = current_environment(), .directory = "/"};
  try {
    const std::optional<CommandOutput> output =
        co_await with_timeout(run_command(std::move(spec)), std::chrono::seconds(30));
    if (output && output->exit_code == 0 && output->out.starts_with('v')) {
      co_return static_cast<int>(parse_integer(output->out.substr(1, output->out.find('.') - 1)).value_or(0));
    }
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
  co_return 0;
}

}  // namespace

NodeChoice choose_node(std::string_view declared, const NodePolicy& policy) {
  if (iequals(declared, "node24") || policy.require_24) return {24};
  const auto source_of = [&](std::string_view name) {
    return policy.step_environment.contains(name) ? &policy.step_environment : &policy.runner_environment;
  };
  const bool forces_24 = is_switched_on(value_or_empty(*source_of(force_24), force_24));
  const bool allows_20 = is_switched_on(value_or_empty(*source_of(allow_20), allow_20));
  const int usual = policy.default_to_24 ? 24 : 20;
  if (forces_24 && allows_20 && source_of(force_24) == source_of(allow_20)) {
    return {usual, fmt::format("Both {} and {} are set, which contradict each other; using the default, Node {}.",
                               force_24, allow_20, usual)};
  }
  if (policy.default_to_24) return {allows_20 ? 20 : 24};
  return {forces_24 ? 24 : 20};
}

NodeFinder::NodeFinder(std::map<int, fs::path> configured, const fs::path& harrier_program, std::string search_path)
    : configured_(std::move(configured)),
      program_folder_(harrier_program.parent_path()),
      search_path_(std::move(search_path)) {}

std::map<int, fs::path> NodeFinder::bundled() const {
  std::map<int, fs::path> found;
  for (const fs::path& folder : {program_folder_ / "externals", program_folder_.parent_path() / "lib/harrier"}) {
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
      const std::string name = entry.path().filename();
      const std::optional<std::int64_t> major = name.starts_with("node") ? parse_integer(name.substr(4)) : std::nullopt;
      if (major && is_file(entry.path() / "bin/node"))
        found.try_emplace(static_cast<int>(*major), entry.path() / "bin/node");
    }
  }
  return found;
}

std::vector<fs::path> NodeFinder::on_search_path() const {
  std::vector<fs::path> found;
  std::set<fs::path> seen;
  for (const std::string& folder : split_list(search_path_, ":")) {
    for (const char* name : {"node", "nodejs", "node20", "node24"}) {
      const fs::path program = fs::path(folder) / name;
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

Task<> NodeFinder::probe_system() {
  std::map<int, fs::path> found;
  const std::vector<fs::path> programs = on_search_path();
  for (const fs::path& program : programs) {
    const int major = co_await major_version_of(program);
    if (major >= oldest_usable_node) found.try_emplace(major, program);
  }
  system_ = std::move(found);
}

Task<NodeRuntime> NodeFinder::find(int major) {
  if (configured_.contains(major) && !is_file(configured_[major])) {
    throw Error("The configuration names {} as Node {}, but the job's user finds no file there.",
                configured_[major].string(), major);
  }
  std::map<int, fs::path> known = configured_;
  known.merge(bundled());
  if (!known.contains(major)) {
    if (!system_) co_await probe_system();
    known.insert(system_->begin(), system_->end());
  }
  if (known.empty())
    throw Error("This action needs Node {}, and the runner has no Node at all. {}", major, how_to_get_node(major));
  const auto nearest = std::ranges::min_element(
      known, [major](const auto& left, const auto& right) { return is_nearer(left.first, right.first, major); });
  NodeRuntime runtime{nearest->first, nearest->second};
  co_return runtime;
}

}  // namespace harrier::worker
