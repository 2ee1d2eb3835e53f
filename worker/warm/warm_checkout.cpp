#include "worker/warm/warm_checkout.hpp"

#include "base/log.hpp"
#include "base/net/proxy.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/os/process.hpp"
#include "protocol/job/launch_client.hpp"

namespace harrier::worker {
namespace {

constexpr Duration longest_fetch = std::chrono::hours(1);
/// Git refuses a repository of another user's, also to root.
constexpr std::string_view placing_script = R"sh(
mkdir -p "$2" && test -z "$(ls -A "$2")" || exit
test -O "$1" || chown -R "$(id -u):$(id -g)" "$1" || exit
mv "$1" "$2/.git")sh";

bool is_sha1(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

struct IgnoredOutput final : executors::OutputSink {
  void on_output(const executors::Output&) override {}
};

}  // namespace

WarmCheckout::WarmCheckout(const JobInputs* job, const JobContexts* contexts, const JobEnvironment* environment,
                           link::WarmStore* mirror, link::WarmCount* count)
    : job_(*job),
      contexts_(*contexts),
      environment_(*environment),
      mirror_(*mirror),
      count_(*count),
      // Beside the workspace, so that it is in the job container too, and is lent to its user.
      staging_(job->folders.repository_folder / ".harrier-checkout") {}

std::optional<WarmCheckout::Wish> WarmCheckout::wish_of(const workflow::Value& inputs) const {
  const auto input = [&inputs](std::string_view name) { return std::string(trim(inputs[name].to_string())); };
  const workflow::Value github = job_.context("github");
  for (const char* name : {"filter", "sparse-checkout", "ssh-key", "github-server-url"}) {
    if (!input(name).empty()) return std::nullopt;
  }
  const std::string repository = input("repository");
  if (iequals(input("lfs"), "true") || (!repository.empty() && repository != github["repository"].string()))
    return std::nullopt;
  const std::string ref = input("ref");
  const bool is_events = ref.empty() || ref == github["ref"].string() || ref == github["ref_name"].string() ||
                         ref == github["head_ref"].string();
  const std::string depth = input("fetch-depth");
  Wish wish{is_events ? github["sha"].string() : ref, depth == "0",
            (job_.folders.workspace / input("path") / "").lexically_normal().parent_path()};
  if (!is_sha1(wish.commit) || !is_within(wish.folder, job_.folders.workspace)) return std::nullopt;
  // Only with a depth does git ask the server for a commit that it has.
  if (wish.has_history && wish.commit != github["sha"].string()) return std::nullopt;
  return wish;
}

void WarmCheckout::find_step(StepLog* log) {
  for (const workflow::Step& step : job_.message.steps) {
    const bool is_checkout = step.reference.kind == workflow::ActionReference::Kind::repository &&
                             iequals(step.reference.name, "actions/checkout");
    if (!is_checkout) continue;
    try {
      StepNode node(step);
      StepRun run(&job_, &contexts_, &environment_, nullptr, &node, Stage::main, log);
      run.evaluate_env();
      workflow::Object inputs;
      for (const auto& [name, value] : workflow::evaluate_string_map(step.inputs, run.scope())) inputs.set(name, value);
      const std::optional<Wish> wish = run.condition_holds() ? wish_of(inputs) : std::nullopt;
      if (!wish) continue;
      if (!is_folder(wish->folder / ".git")) std::tie(step_id_, wish_) = std::pair(step.id, *wish);
      return;
    } catch (const Error& error) {
      log_debug("{}", error.what());
    }
  }
}

/// Nothing that an earlier job could have left: no home, and so no configuration but the system's.
StringMap WarmCheckout::git_variables() const {
  StringMap variables{{"PATH", environment_variable("PATH")}, {"HOME", "/nonexistent"},
                      {"GIT_TERMINAL_PROMPT", "0"},           {"GIT_DEFAULT_HASH", "sha1"},
                      {"GIT_DEFAULT_REF_FORMAT", "files"},    {"LC_ALL", "C"}};
  ProxySettings::from_environment(environment_.host_variables()).export_to(variables);
  for (const char* name : {"GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (!environment_.host_variable(name).empty()) variables[name] = environment_.host_variable(name);
  }
  const workflow::Value github = contexts_.github();
  const StringMap settings{{fmt::format("http.{}/.extraheader", github["server_url"].string()),
                            "AUTHORIZATION: basic " + protocol::basic_credential(github["token"].string())},
                           {"http.lowSpeedLimit", "1"},
                           {"http.lowSpeedTime", "60"},
                           {"protocol.version", "2"},
                           {"fetch.unpackLimit", "1"},
                           {"pack.packSizeLimit", "0"},
                           {"core.fsync", "none"},
                           {"gc.auto", "0"},
                           {"maintenance.auto", "false"}};
  int count = 0;
  for (const auto& [key, value] : settings) {
    variables[fmt::format("GIT_CONFIG_KEY_{}", count)] = key;
    variables[fmt::format("GIT_CONFIG_VALUE_{}", count++)] = value;
  }
  variables["GIT_CONFIG_COUNT"] = std::to_string(count);
  return variables;
}

Task<> WarmCheckout::prepare(StepLog* log) {
  if (job_.assignment.warm.git.path.empty()) co_return;
  try {
    clear_away(staging_, job_.folders.work);
    find_step(log);
    if (step_id_.empty()) co_return;
    const std::optional<fs::path> git = find_program("git", environment_variable("PATH"));
    if (!git || (job_.placement.is_privileged && !is_roots_alone(*git)))
      throw Error("the daemon's PATH has no git that only root can change");
    const workflow::Value github = job_.context("github");
    const std::string url = join_url(github["server_url"].string(), github["repository"].string());
    SeedOrder order{*git, git_variables(), url, wish_.commit, wish_.has_history, staging_};
    Task<std::optional<SeedOutcome>> making = with_timeout(make_seed(&mirror_, std::move(order)), longest_fetch);
    const std::optional<SeedOutcome> outcome = co_await std::move(making);
    if (!outcome) throw Error("the fetch took more than {}", format_duration(longest_fetch));
    seed_ = *outcome;
    count_.faults += outcome->troubles.size();
    for (const std::string& trouble : outcome->troubles) log->write("The git mirror: " + trouble);
  } catch (const Error& error) {
    ++count_.faults;
    step_id_.clear();
    clean_up();
    log->write(fmt::format("The git mirror is not used: {}", error.what()));
  }
}

/// As a step, since the files may be those of a container's user by now.
Task<bool> WarmCheckout::run_script(const StepRun* run, executors::Executor* executor, std::string script) const {
  executors::StepCommand command{
      .program = "/bin/sh",
      .arguments = {"-c", std::move(script), "sh", run->paths.to_container((staging_ / ".git").string()),
                    run->paths.to_container(wish_.folder.string())},
      .environment = run->process_environment(StepRun::ProcessKind::script),
      .directory = "/"};
  IgnoredOutput output;
  try {
    const int exit_code = co_await executor->run(std::move(command), &output);
    co_return exit_code == 0;
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
  co_return false;
}

Task<bool> WarmCheckout::begin(const StepRun* run, executors::Executor* executor) {
  if (step_id_.empty() || run->parent != nullptr || run->node->step.id != step_id_ || run->stage != Stage::main)
    co_return false;
  bool is_placed = wish_of(run->inputs) == wish_;
  if (is_placed) is_placed = co_await run_script(run, executor, std::string(placing_script));
  const bool is_hit = is_placed && seed_.saved_bytes != 0;
  ++(is_hit ? count_.hits : count_.misses);
  if (is_hit) count_.saved_bytes += seed_.saved_bytes;
  co_return is_placed;
}

Task<> WarmCheckout::finish(const StepRun* run, executors::Executor* executor) {
  std::string script = R"(cd "$2/.git" && rm -f )" + join(seed_.scaffolding, " ") +
                       " && git config --file config --remove-section checkout";
  co_await run_script(run, executor, std::move(script));
}

void WarmCheckout::clean_up() const {
  try {
    if (!job_.assignment.warm.git.path.empty()) clear_away(staging_, job_.folders.work);
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
}

}  // namespace harrier::worker
