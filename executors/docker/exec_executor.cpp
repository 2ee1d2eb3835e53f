#include "executors/docker/exec_executor.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/text/json.hpp"

namespace harrier::executors {
namespace {

using namespace std::chrono_literals;

/// The engine cannot signal an exec. So this finds a step's processes: those that have its mark ($1) among their
/// variables, and all below them. It needs only a shell and grep. The step's own process, whose parent is 0, goes
/// first: a shell that sees its child die may exit before its trap has had the signal.
constexpr const char* signal_script = R"sh(
found=" "
for round in 1 2 3; do for folder in /proc/[0-9]*; do
  pid=${folder#/proc/}
  read -r line 2>/dev/null <"$folder/stat" || continue
  line=${line##*) }; line=${line#* }
  case "$found" in
    *" $pid "*) ;;
    *" ${line%% *} "*) found="$found$pid " ;;
    *) [ $round = 1 ] && grep -qs "HARRIER_STEP=$1" "$folder/environ" || continue
       if [ "${line%% *}" = 0 ]; then found=" $pid$found"; else found="$found$pid "; fi ;;
  esac
done; done
kill -s "$2" $found 2>/dev/null
)sh";

class ExecExecutor final : public Executor {
 public:
  ExecExecutor(container::Engine* engine, std::string container_id, std::string container_path, Graces graces)
      : engine_(engine),
        container_id_(std::move(container_id)),
        container_path_(std::move(container_path)),
        graces_(graces) {}

  Task<int> run(StepCommand command, OutputSink* sink) override {
    if (command.terminal >= 0)
      throw Error("the step helper does not run in this container; use `docker exec -it {} sh`", container_id_);
    const std::string mark = make_uuid();
    command.environment = step_variables(command, container_path_);
    command.environment["HARRIER_STEP"] = mark;
    Exec exec;
    std::optional<int> exit_code;
    Task<> running =
        finally(follow(std::move(command), sink, &exec, &exit_code), stop_unless(&exit_code, mark, &exec, sink));
    co_await std::move(running);
    co_return exit_code.value();
  }

  /// What is left ends with the container.
  Task<std::vector<std::string>> end_job() override { co_return std::vector<std::string>(); }

 private:
  Task<> follow(StepCommand command, OutputSink* sink, Exec* exec, std::optional<int>* exit_code) {
    *exec = co_await start_exec(engine_, container_id_, std::move(command));
    co_await pass_output(exec->output.get(), sink);
    // The stream may end a moment before the engine knows the code, or long before if the step closed it.
    for (Duration pause = 2ms;; pause = std::min<Duration>(2 * pause, 500ms)) {
      const Json details = co_await engine_->get("/exec/" + exec->id + "/json");
      if (!json_bool(details, "Running")) *exit_code = static_cast<int>(json_integer(details, "ExitCode", -1));
      if (*exit_code) co_return;
      co_await sleep_for(pause);
    }
  }

  Task<> signal_step(std::string mark, std::string name) {
    StepCommand command{.program = "sh", .arguments = {"-c", signal_script, "sh", std::move(mark), std::move(name)}};
    const Exec exec = co_await start_exec(engine_, container_id_, std::move(command));
    co_await exec.output->read_rest();
  }

  Task<> stop_unless(const std::optional<int>* exit_code, std::string mark, Exec* exec, OutputSink* sink) {
    if (*exit_code) co_return;
    try {
      bool ended = !exec->output;
      for (const auto& [name, grace] : {std::pair("INT", graces_.interrupt), std::pair("TERM", graces_.terminate)}) {
        if (ended) break;
        co_await with_timeout(signal_step(mark, name), 10s);
        ended = co_await with_timeout(pass_output(exec->output.get(), sink), grace);
      }
      co_await with_timeout(signal_step(mark, "KILL"), 10s);
    } catch (const Error& error) {
      log_debug("{}", error.what());
    }
  }

  container::Engine* engine_;
  std::string container_id_;
  std::string container_path_;
  Graces graces_;
};

}  // namespace

StringMap step_variables(const StepCommand& command, const std::string& container_path) {
  StringMap variables = command.environment;
  if (!command.added_paths.empty())
    variables["PATH"] = join(command.added_paths, ":") + (container_path.empty() ? "" : ":") + container_path;
  return variables;
}

Task<Exec> start_exec(container::Engine* engine, std::string container_id, StepCommand command) {
  command.arguments.insert(command.arguments.begin(), command.program);
  Json request{{"AttachStdout", true}, {"AttachStderr", true}, {"Cmd", command.arguments}};
  if (!command.directory.empty()) request["WorkingDir"] = command.directory.string();
  for (const auto& [name, value] : command.environment) request["Env"].push_back(name + '=' + value);
  const Json created = co_await engine->post("/containers/" + container_id + "/exec", dump_json(request));
  Exec exec{json_string(created, "Id")};
  container::EngineRequest starting{.method = "POST", .path = "/exec/" + exec.id + "/start", .body = "{}"};
  exec.output = co_await engine->open(std::move(starting));
  co_return exec;
}

Task<> pass_output(container::EngineReply* stream, OutputSink* sink) {
  for (;;) {
    const std::string piece = co_await stream->read_piece();
    if (piece.empty()) co_return;
    stream->frames.add(piece, [sink](bool is_err, std::string_view bytes) {
      sink->on_output(is_err ? Output{.err = bytes} : Output{.out = bytes});
    });
  }
}

std::unique_ptr<Executor> make_exec_executor(container::Engine* engine, std::string container_id,
                                             std::string container_path, Graces graces) {
  return std::make_unique<ExecExecutor>(engine, std::move(container_id), std::move(container_path), graces);
}

}  // namespace harrier::executors
