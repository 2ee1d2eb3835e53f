#include "worker/job/job_shells.hpp"

#include "base/os/terminal.hpp"
#include "worker/steps/step_run.hpp"

namespace harrier::worker {
namespace {

/// An image may have no bash. With no profile read, the variables stay those of a step.
constexpr const char* shell_starter = R"(
  cd "$GITHUB_WORKSPACE" 2>/dev/null
  if command -v bash >/dev/null; then exec bash --noprofile --norc "$@"; fi; exec sh "$@")";

}  // namespace

void JobShells::open(StepLog* log) {
  signals_.open_shell = [this, log](Fd connection) {
    shells_.spawn_isolated("a shell", serve(std::move(connection), log));
  };
}

Task<> JobShells::close() {
  refuse_more();
  if (shells_.size() != 0) co_await with_timeout(shells_.join(), std::chrono::seconds(1));
}

Task<> JobShells::serve(Fd connection, StepLog* log) {
  const Loop loop = co_await current_loop;
  AsyncFd client(loop, std::move(connection));
  std::optional<Message> request = co_await receive_message(&client);
  if (!request || request->words.size() != 4) co_return;
  try {
    Task<> running = run_shell(&client, std::move(*request), log);
    co_await race(std::move(running), client.readable());
  } catch (const Error& error) {
    send_message(client.get(), {{"refusal", error.what()}});
  }
}

Task<> JobShells::run_shell(AsyncFd* client, Message request, StepLog* log) {
  const bool is_in_container = containers_.is_running() && containers_.paths() != nullptr;
  if (!signals_.open_shell) throw Error("the job is over");
  if (is_in_container && containers_.uses_hooks())
    throw Error("the job's container is a container hook's; use its tools");
  StepNode node(workflow::Step{});
  const StepRun run(&job_, &contexts_, &environment_, is_in_container ? containers_.paths() : nullptr, &node,
                    Stage::main, log);
  const auto number = [&request](std::size_t at) {
    return static_cast<int>(parse_integer(request.words[at]).value_or(0));
  };
  PseudoTerminal terminal = open_pseudo_terminal({number(1), number(2)});
  executors::StepCommand command{.program = "/bin/sh", .directory = "/", .terminal = terminal.programs_end.get()};
  command.arguments.assign({"-c", shell_starter, "sh"});
  if (!request.words[3].empty()) command.arguments.insert(command.arguments.end(), {"-c", request.words[3]});
  command.environment = run.process_environment(StepRun::ProcessKind::script);
  if (!request.words[0].empty()) command.environment["TERM"] = request.words[0];
  if (is_in_container) command.added_paths = environment_.added_paths();

  Message reply;
  reply.words.emplace_back("terminal");
  reply.files.push_back(std::move(terminal.users_end));
  send_message(client->get(), reply);
  reply.files.clear();
  executors::Executor& executor = is_in_container ? containers_.executor() : host_;
  const int exit_code = co_await executor.run(std::move(command), nullptr);
  reply.words.assign({"exit", std::to_string(exit_code)});
  send_message(client->get(), reply);
}

}  // namespace harrier::worker
