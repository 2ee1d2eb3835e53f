#include "base/os/host.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/messages.hpp"
#include "base/os/terminal.hpp"
#include "base/text/unicode.hpp"
#include "cli/commands.hpp"
#include "daemon/state/state_folder.hpp"
#include "link/worker_link.hpp"

namespace harrier::cli {
namespace {

daemon::RunnerFolder folder_of_runner(const daemon::StateFolder& state, const std::string& name) {
  // Throws for a folder that this user may not read.
  state.runners();
  if (is_folder(state.runner(name).path())) return state.runner(name);
  for (const daemon::JitRecord& record : state.jit_records()) {
    const daemon::RunnerFolder folder = state.jit_runner(record.name);
    if ((iequals(record.slot, name) || iequals(record.name, name)) && is_file(folder.job_record_file())) return folder;
  }
  throw UsageError("there is no runner named '{}'; `harrier status` lists them", name);
}

/// The worker's news for the daemon may come first.
Task<bool> await_shell_opening(LineChannel* lines) {
  for (;;) {
    const std::optional<std::string> line = co_await lines->receive();
    if (!line || *line == link::shell_opening) co_return line.has_value();
  }
}

class ShellCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("RUNNER", &runner_, "Whose job");
    arguments.option("-c,--command", "TEXT", &command_,
                     "Run this and exit; so does what is on standard input, if that is no terminal");
  }

  Task<int> run(fs::path state_dir) override {
    if (!platform().has_linux_kernel) throw UsageError("`harrier shell` works only on Linux");
    const Loop loop = co_await current_loop;
    const daemon::RunnerFolder folder = folder_of_runner(daemon::StateFolder(state_dir), runner_);
    if (command_.empty() && !input_is_terminal()) command_ = read_all(0, "the commands", 100'000) + '\n';
    const Fd worker = is_file(folder.job_record_file()) ? connect_locally(folder.worker_socket()) : Fd();
    if (!worker) throw Error("{} has no job; set hold_on_failure in its pool to keep one that fails", runner_);
    write_all(worker.get(), link::encode_order({.kind = link::WorkerOrder::Kind::shell}) + '\n');
    LineChannel lines(loop, worker.duplicate());
    const std::optional<bool> is_open = co_await with_timeout(await_shell_opening(&lines), std::chrono::seconds(10));
    if (!is_open) throw Error("the job of {} does not answer; it may have begun under an earlier Harrier", runner_);
    if (!*is_open) throw Error("the job of {} is still being set up, or is over; try again", runner_);
    co_return attend(worker);
  }

 private:
  int attend(const Fd& worker) const {
    const TerminalSize size = terminal_size().value_or(TerminalSize{80, 24});
    const std::string kind = terminal_size() ? environment_variable("TERM") : "dumb";
    send_message(worker.get(), {{kind, std::to_string(size.columns), std::to_string(size.rows), command_}});
    std::optional<Message> reply = wait_for_message(worker.get());
    if (reply && reply->files.size() == 1) {
      join_terminal(reply->files.front(), worker);
      reply->files.clear();
      reply = wait_for_message(worker.get());
    }
    if (!reply || reply->words.size() != 2) throw Error("the job has ended");
    if (reply->words[0] != "exit") throw Error("no shell can start: {}", without_control_characters(reply->words[1]));
    return static_cast<int>(parse_integer(reply->words[1]).value_or(1));
  }

  std::string runner_;
  std::string command_;
};

}  // namespace

std::unique_ptr<Command> make_shell_command() {
  return std::make_unique<ShellCommand>();
}

}  // namespace harrier::cli
