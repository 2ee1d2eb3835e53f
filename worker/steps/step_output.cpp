#include "worker/steps/step_output.hpp"

#include "worker/commands/workflow_commands.hpp"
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
  Stream(StepRun* run, CommandInterpreter* commands, Masker* masker, ProblemMatchers* matchers)
      : lines(masker, [this](std::string_view line) { handle(line); }),
        log_(run->log),
        commands_(*commands),
        scanner_(matchers, checkout_of(*run), [this](const std::string& owner) {
          log_.warning(fmt::format(
              "Removing the problem matcher '{}' for the rest of the job: it takes too long on this output.", owner));
        }) {}
  Stream(const Stream&) = delete;

  void add(std::string_view piece) {
    scanner_.begin_piece();
    lines.add(piece);
  }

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
  OutputReader(StepRun* run, Masker* masker, ProblemMatchers* matchers)
      : commands_(run, masker, matchers),
        out_(run, &commands_, masker, matchers),
        err_(run, &commands_, masker, matchers) {}

  void on_output(const executors::Output& output) override {
    // The true order of the two is unknown, so a mask goes first in case it is for what the other holds.
    const bool err_first = output.err_came_first && !output.err.empty() && !contains(to_lower(output.out), "add-mask");
    if (err_first) err_.add(output.err);
    out_.add(output.out);
    if (!err_first) err_.add(output.err);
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

Task<int> StepOutput::follow(StepRun* run, std::function<Task<int>(executors::OutputSink*)> start) {
  OutputReader reader(run, &masker_, &matchers_);
  std::optional<int> exit_code;
  Task<> running = finally(store_result(start(&reader), &exit_code), reader.finish());
  co_await std::move(running);
  co_return exit_code.value();
}

}  // namespace harrier::worker
