#include "worker/steps/step_process.hpp"

#include "worker/commands/workflow_commands.hpp"
#include "worker/job/job_containers.hpp"
#include "worker/log/line_splitter.hpp"

namespace harrier::worker {
namespace {

Checkout checkout_of(const StepRun& run) {
  const workflow::Value* server = run.github.find("server_url");
  return {run.job.folders.workspace, server != nullptr ? server->string() : "https://github.com",
          run.job.message.ticket.repository, run.paths};
}

class Stream {
 public:
  Stream(StepRun* run, CommandInterpreter* commands)
      : lines(&run->job.masker, [this](std::string_view line) { handle(line); }),
        log_(run->log),
        commands_(*commands),
        scanner_(&run->job.matchers, checkout_of(*run), [this](const std::string& owner) {
          log_.warning(fmt::format(
              "Removing the problem matcher '{}' for the rest of the job: it takes too long on this output.", owner));
        }) {}
  Stream(const Stream&) = delete;

  LineSplitter lines;

 private:
  void handle(std::string_view line) {
    if (commands_.interpret(line)) return;
    if (std::optional<Annotation> problem = scanner_.scan(line)) return log_.annotate(std::move(*problem), line);
    if (!contains(line, "##[")) return log_.write_valid(line);
    // A step must not be able to forge the marks around a composite action's steps.
    log_.write(
        replace_all(replace_all(line, "##[start-action", "##[\\start-action"), "##[end-action", "##[\\end-action"));
  }

  StepLog& log_;
  CommandInterpreter& commands_;
  ProblemScanner scanner_;
};

class OutputReader final : public executors::OutputSink {
 public:
  explicit OutputReader(StepRun* run) : commands_(run), out_(run, &commands_), err_(run, &commands_) {}

  void on_output(const executors::Output& output) override {
    // The true order of the two is unknown, so a mask goes first in case it is for what the other holds.
    const bool err_first = output.err_came_first && !output.err.empty() && !contains(to_lower(output.out), "add-mask");
    if (err_first) err_.lines.add(output.err);
    out_.lines.add(output.out);
    if (!err_first) err_.lines.add(output.err);
  }

  Task<> finish() {
    out_.lines.finish();
    err_.lines.finish();
    co_return;
  }

 private:
  CommandInterpreter commands_;
  Stream out_;
  Stream err_;
};

}  // namespace

Task<int> run_with_output(StepRun* run, std::function<Task<int>(executors::OutputSink*)> start) {
  OutputReader reader(run);
  std::optional<int> exit_code;
  Task<> running = finally(store_result(start(&reader), &exit_code), reader.finish());
  co_await std::move(running);
  co_return exit_code.value();
}

Task<int> run_step_process(StepRun* run, executors::StepCommand command) {
  JobState& job = run->job;
  const bool in_container = run->is_in_job_container();
  executors::Executor& executor = in_container ? job.containers->executor() : job.executor;
  command.directory = run->paths.to_container(command.directory.string());
  if (in_container) command.added_paths = job.added_paths;
  Task<int> running =
      run_with_output(run, [&](executors::OutputSink* sink) { return executor.run(std::move(command), sink); });
  const int exit_code = co_await std::move(running);
  if (job.on_process_end) job.on_process_end(run->log, exit_code, in_container);
  co_return exit_code;
}

}  // namespace harrier::worker
