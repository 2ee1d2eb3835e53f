#include "base/os/terminal.hpp"
#include "base/text/unicode.hpp"
#include "cli/commands.hpp"
#include "daemon/history/history_reader.hpp"

namespace harrier::cli {
namespace {

class LogsCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.optional_positional("RUNNER", &runner_,
                                  "Whose latest job, or a job's id from `harrier jobs` (default: the latest of all)");
    arguments.flag("-f,--follow", &follow_, "Go on until the job has ended; with no job yet, wait for one");
  }

  Task<int> run(fs::path state_dir) override {
    constexpr Duration pause(200);
    const daemon::StateFolder state(state_dir);
    // Throws for a folder that this user may not read.
    state.runners();
    const bool is_job =
        !runner_.empty() && !is_folder(state.runner(runner_).path()) && !is_folder(state.job_logs(runner_));
    fs::path log = is_job ? log_of_job(state) : latest_log(state);
    for (; log.empty() && follow_; log = latest_log(state)) co_await sleep_for(pause);
    if (log.empty()) throw Error("no job's log is kept in {}", state.job_logs().string());

    const Fd file = open_for_reading(log);
    const daemon::RunnerFolder runner(state.path() / "runners" / log.parent_path().filename());
    for (std::uint64_t offset = 0;;) {
      const std::optional<daemon::JobRecord> job = follow_ ? runner.load_job() : std::nullopt;
      const bool goes_on = job && job->log_copy == log && !runner.load_hold();
      for (std::string piece; !(piece = read_at(file.get(), offset, 1 << 20)).empty(); offset += piece.size()) {
        // So that no character or colour is cut in two.
        if (const std::size_t last = piece.rfind('\n'); last != std::string::npos) piece.resize(last + 1);
        write_all(standard_output, fit_for_terminal(piece));
      }
      if (!goes_on) co_return 0;
      co_await sleep_for(pause);
    }
  }

 private:
  fs::path log_of_job(const daemon::StateFolder& state) const {
    const std::optional<daemon::JobEntry> job = daemon::HistoryReader(state).find(to_lower(runner_));
    if (!job)
      throw UsageError("there is no runner named '{}', and no such job; `harrier status` and `harrier jobs` list them",
                       runner_);
    if (!is_file(state.job_logs() / job->log))
      throw Error("the host has no copy of that job's log (disk.logs_limit){}",
                  job->link.empty() ? "" : "; see " + without_control_characters(job->link));
    return state.job_logs() / job->log;
  }

  /// Their names are the times at which they began.
  fs::path latest_log(const daemon::StateFolder& state) const {
    fs::path latest;
    for (const fs::path& folder :
         runner_.empty() ? list_folder(state.job_logs()) : std::vector{state.job_logs(runner_)}) {
      const std::vector<fs::path> logs = list_folder(folder);
      if (!logs.empty() && logs.back().filename() > latest.filename()) latest = logs.back();
    }
    return latest;
  }

  std::string runner_;
  bool follow_ = false;
};

}  // namespace

std::unique_ptr<Command> make_logs_command() {
  return std::make_unique<LogsCommand>();
}

}  // namespace harrier::cli
