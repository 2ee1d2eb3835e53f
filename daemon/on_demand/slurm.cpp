#include "daemon/on_demand/slurm.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/os/process.hpp"
#include "daemon/jobs/job_users.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view slurm_job_name = "harrier-runner";

std::string shell_word(std::string_view text) {
  return '\'' + replace_all(text, "'", R"('\'')") + '\'';
}

class SlurmLauncher final : public RunnerLauncher {
 public:
  SlurmLauncher(Slurm* slurm, config::SlurmSettings settings, std::string runner_version, std::string ca_pem)
      : slurm_(*slurm),
        settings_(std::move(settings)),
        runner_version_(std::move(runner_version)),
        ca_pem_(std::move(ca_pem)) {}

  Task<> start(std::string jit_config, JitRecord* record) override {
    std::string script = batch_script(settings_, runner_version_, ca_pem_, jit_config);
    record->slurm_job = co_await slurm_.submit(settings_, std::move(script));
  }

  Task<> run(JitRecord record) override {
    if (record.slurm_job.empty()) co_return;
    // Often at first, since most jobs start or fail at once.
    protocol::Backoff pace({.first_wait = 1s, .longest_wait = 30s});
    for (;;) {
      const SteadyClock::time_point since = SteadyClock::now();
      co_await sleep_for(pace.next_wait());
      try {
        const Slurm::JobState now = co_await slurm_.state_of(record.slurm_job, since);
        if (now.state.empty()) co_return;
        if (now.state == "RUNNING" && !ready_since_) ready_since_ = SteadyClock::now();
        reason_ = fmt::format("Slurm job {} is {}{}", record.slurm_job, now.state,
                              now.reason == "None" ? "" : " (" + now.reason + ')');
      } catch (const Error& error) {
        reason_ = error.what();
      }
    }
  }

  Task<> clear(JitRecord record) override {
    if (!record.slurm_job.empty()) co_await slurm_.cancel(record.slurm_job);
  }

  std::optional<SteadyClock::time_point> ready_since() const override { return ready_since_; }
  bool has_taken_a_job() const override { return false; }
  RunnerStatus status() const override {
    return {.state = ready_since_ ? RunnerState::idle : RunnerState::waiting, .reason = reason_};
  }

 private:
  Slurm& slurm_;
  config::SlurmSettings settings_;
  std::string runner_version_;
  std::string ca_pem_;
  std::optional<SteadyClock::time_point> ready_since_;
  std::string reason_;
};

}  // namespace

Task<std::string> Slurm::run(std::vector<std::string> arguments, std::string input, StringMap variables) const {
  const std::string name = arguments.front();
  const StringMap& environment = settings_.environment().for_harrier;
  const std::optional<fs::path> program = find_trusted_program(name, value_or_empty(environment, "PATH"));
  if (!program)
    throw Error(
        "{} is not on the PATH, or is where others than root can change it; install Slurm's client, or add its folder "
        "to .path",
        name);
  variables.insert(environment.begin(), environment.end());
  ProcessSpec spec{.program = *program, .arguments = std::move(arguments), .environment = std::move(variables)};
  Task<std::optional<CommandOutput>> running = run_command_within(std::move(spec), 2min, std::move(input));
  const std::optional<CommandOutput> output = co_await std::move(running);
  if (!output) throw Error("{} gave no answer in two minutes", name);
  if (output->exit_code != 0) throw Error("Slurm says: {}", join(split_list(output->err, "\n"), "; "));
  co_return output->out;
}

Task<std::string> Slurm::submit(config::SlurmSettings settings, std::string script) {
  const fs::path log = settings.log_folder.empty() ? "/dev/null" : settings.log_folder / "harrier-%j.log";
  std::vector<std::string> arguments{"sbatch", "--parsable", "--no-requeue", "--chdir=/", "--output=" + log.string()};
  for (const auto& [flag, value] : {std::pair("--partition=", settings.partition), std::pair("--gres=", settings.gres),
                                    std::pair("--time=", settings.time)}) {
    if (!value.empty()) arguments.push_back(flag + value);
  }
  StringMap variables;
  if (!settings.user.empty()) {
    const std::optional<User> user = co_await look_up_user(settings.user);
    if (!user) throw Error("the user '{}' does not exist; create it, or change slurm.user", settings.user);
    // Slurm would leave the job the daemon's group and home.
    arguments.push_back(fmt::format("--uid={}", user->uid));
    arguments.push_back(fmt::format("--gid={}", user->gid));
    variables["HOME"] = user->home.string();
    variables["USER"] = variables["LOGNAME"] = user->name;
  }
  arguments.insert(arguments.end(), settings.options.begin(), settings.options.end());
  // Last, since the queue is read by this name.
  arguments.push_back(fmt::format("--job-name={}", slurm_job_name));
  const std::string reply = co_await run(std::move(arguments), std::move(script), std::move(variables));
  const std::vector<std::string> words = split_list(reply, ";\n");
  if (words.empty() || !parse_integer(words[0])) throw Error("sbatch named no job: {}", trim(reply));
  co_return words[0];
}

Task<Slurm::JobState> Slurm::state_of(std::string job, SteadyClock::time_point since) {
  const Mutex::Turn turn = co_await asking_.lock();
  if (asked_at_ <= since) {
    const SteadyClock::time_point start = SteadyClock::now();
    std::vector<std::string> arguments{"squeue", "--noheader", "--all", "--format=%i|%T|%r",
                                       fmt::format("--name={}", slurm_job_name)};
    const std::string reply = co_await run(std::move(arguments));
    queue_.clear();
    for (const std::string& line : split_list(reply, "\n")) {
      const std::vector<std::string> fields = split_list(line, "|");
      if (fields.size() == 3) queue_[fields[0]] = {fields[1], fields[2]};
    }
    asked_at_ = start;
  }
  co_return queue_.contains(job) ? queue_[job] : JobState();
}

Task<> Slurm::cancel(std::string job) {
  std::vector<std::string> arguments{"scancel", "--quiet", fmt::format("--name={}", slurm_job_name), job};
  co_await run(std::move(arguments));
}

std::string batch_script(const config::SlurmSettings& settings, const std::string& runner_version,
                         const std::string& ca_pem, const std::string& jit_config) {
  const std::string end = "END-" + make_uuid();
  // With a trap, the shell outlasts the runner when Slurm signals both.
  std::string script =
      "#!/bin/sh\nstate=$(mktemp -d \"${TMPDIR:-/tmp}/harrier-XXXXXX\") || exit\n"
      "trap 'rm -rf \"$state\"' EXIT\ntrap : INT TERM\n";
  std::string command = shell_word(settings.program.empty() ? program_path().string() : settings.program.string());
  command += " serve --jitconfig - --state-dir \"$state\"";
  if (!settings.config.empty()) command += " --config " + shell_word(settings.config.string());
  if (!runner_version.empty()) command += " --runner-version " + shell_word(runner_version);
  if (contains(settings.gres, "gpu")) command += " --all-devices";
  if (!ca_pem.empty()) {
    script += fmt::format("cat > \"$state/ca.pem\" <<'{0}'\n{1}\n{0}\n", end, ca_pem);
    command += " --ca-file \"$state/ca.pem\"";
  }
  return script + fmt::format("{0} <<'{1}'\n{2}\n{1}\n", command, end, jit_config);
}

std::unique_ptr<RunnerLauncher> make_slurm_launcher(Slurm* slurm, config::SlurmSettings settings,
                                                    std::string runner_version, std::string ca_pem) {
  return std::make_unique<SlurmLauncher>(slurm, std::move(settings), std::move(runner_version), std::move(ca_pem));
}

}  // namespace harrier::daemon
