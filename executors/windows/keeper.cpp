// A keeper runs as the job's account, inside the job's limits, so the service opens nothing that a step names. It has a
// console of its own, which the step shares: that is how Ctrl-C reaches all of one step and no other, and how its
// programs learn to write UTF-8. The step's processes are in a job object that ends with the keeper.
#include "executors/windows/keeper.hpp"

#include <algorithm>
#include <thread>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/windows/launch.hpp"
#include "executors/host.hpp"
#include "executors/process/keeper_link.hpp"
#include "executors/windows/limit_trials.hpp"

namespace harrier::executors {
namespace {

constexpr int keepers_socket = 3;

BOOL WINAPI outlive_event(DWORD /*event*/) {
  return TRUE;
}

void take_orders(HANDLE step) {
  for (char order = 0; read_some(keepers_socket, {&order, 1}) == 1 && KeeperOrder{order} != KeeperOrder::kill;)
    ::GenerateConsoleCtrlEvent(KeeperOrder{order} == KeeperOrder::interrupt ? CTRL_C_EVENT : CTRL_BREAK_EVENT, 0);
  ::TerminateJobObject(step, 1);
}

void send_report(KeeperReport::Kind kind, DWORD value) {
  const KeeperReport report{kind, static_cast<int>(value)};
  write_all(keepers_socket, {reinterpret_cast<const char*>(&report), sizeof report});
}

void keep_step(ProcessSpec spec) {
  // A service's children ignore Ctrl-C, and the step would too.
  ::SetConsoleCtrlHandler(nullptr, FALSE);
  ::SetConsoleCtrlHandler(outlive_event, TRUE);
  ::SetConsoleCP(CP_UTF8);
  ::SetConsoleOutputCP(CP_UTF8);
  const Fd step = create_job_object(true);
  spec.environment = current_environment();
  spec.descriptors = {0, 1, 2};
  const Launched child = launch(spec, {.job = handle_of(step)});
  for (const int stream : spec.descriptors) Fd(stream).close();
  if (!child.process) return send_report(KeeperReport::Kind::cannot_execute, child.error);

  std::thread(take_orders, handle_of(step)).detach();
  DWORD exit_code = 1;
  ::WaitForSingleObject(handle_of(child.process), INFINITE);
  ::GetExitCodeProcess(handle_of(child.process), &exit_code);
  send_report(KeeperReport::Kind::exited, exit_code);
  for (DWORD pause = 1; !processes_in(step).empty(); pause = std::min<DWORD>(2 * pause, 100)) ::Sleep(pause);
}

}  // namespace

std::optional<int> run_as_helper(std::span<char*> arguments) {
  if (arguments.size() == 3 && arguments[1] == trial_flag) return run_trial(arguments[2]);
  if (arguments.size() != 5 || arguments[1] != keeper_flag) return std::nullopt;
  try {
    keep_step({.program = arguments[2], .argument_line = arguments[4], .directory = arguments[3]});
  } catch (const Error&) {
    // The worker is gone, or learns of this when the socket closes.
    return 1;
  }
  return 0;
}

StepPlumbing::StepPlumbing(const StepCommand& command) {
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  steps_ends = {.output = std::move(out.write_end), .errors = std::move(err.write_end)};
  output = std::move(out.read_end);
  errors = std::move(err.read_end);
  std::tie(control, steps_ends.control) = make_socket_pair();
  // A pipe, since programs take NUL for a terminal.
  HANDLE read_end = nullptr;
  HANDLE write_end = nullptr;
  require(::CreatePipe(&read_end, &write_end, nullptr, static_cast<DWORD>(command.input.size())), "create a pipe");
  steps_ends.input = own_handle(read_end);
  write_all(own_handle(write_end).get(), command.input);
}

void order_keeper(int socket, KeeperOrder order) {
  try {
    write_all(socket, std::string(1, static_cast<char>(order)));
  } catch (const Error&) {
    // Its step has ended with it.
  }
}

int exit_code_in(const std::optional<KeeperReport>& report, const StepCommand& command) {
  if (!report) throw Error("The harrier.exe that watches over this step has been ended, and the step with it.");
  if (report->kind == KeeperReport::Kind::exited) return report->value;
  throw Error("An error occurred trying to start process '{}' with working directory '{}'. {}.",
              command.program.string(), command.directory.string(), error_text(report->value));
}

}  // namespace harrier::executors
