#include "executors/process/keeper_link.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"
#include "executors/sandbox.hpp"

namespace harrier::executors {
namespace {

[[noreturn]] void explain_failure(const KeeperReport& report, const StepCommand& command) {
  std::string reason = std::generic_category().message(report.value);
  if (report.kind == KeeperReport::Kind::cannot_change_user) reason = "Cannot change to the job user: " + reason;
  if (report.kind == KeeperReport::Kind::cannot_enter_cgroup) reason = "Cannot enter the job's cgroup: " + reason;
  if (report.value == E2BIG) reason += " (Linux takes at most 128 KiB in one variable; pass large values in a file)";
  throw Error("An error occurred trying to start process '{}' with working directory '{}'. {}",
              command.program.string(), command.directory.string(), reason);
}

}  // namespace

StepPlumbing::StepPlumbing(const StepCommand& command) {
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  steps_ends = {.input = command.input.empty() ? make_pipe().read_end : open_memory_file(command.input),
                .output = std::move(out.write_end),
                .errors = std::move(err.write_end)};
  output = std::move(out.read_end);
  errors = std::move(err.read_end);
  std::tie(control, steps_ends.control) = make_socket_pair(true);
  // Writing to /dev/stderr opens the pipe anew, as whichever user the step is.
  for (Fd* stream : {&steps_ends.input, &steps_ends.output, &steps_ends.errors}) {
    ::fchmod(stream->get(), 0666);
    if (command.terminal >= 0) *stream = Fd(::fcntl(command.terminal, F_DUPFD_CLOEXEC, 0));
  }
}

void order_keeper(int socket, KeeperOrder order) {
  const unsigned char number = order == KeeperOrder::interrupt ? SIGINT : SIGTERM;
  order == KeeperOrder::kill ? ::shutdown(socket, SHUT_WR) : ::send(socket, &number, 1, MSG_NOSIGNAL);
}

int exit_code_in(const std::optional<KeeperReport>& report, const StepCommand& command) {
  if (!report) return killed_exit_code;
  if (report->kind != KeeperReport::Kind::exited) explain_failure(*report, command);
  return exit_code_of(report->value);
}

}  // namespace harrier::executors
