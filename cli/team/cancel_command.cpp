#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "cli/commands.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::cli {
namespace {

class CancelCommand final : public Command {
 public:
  void declare(Arguments& arguments) override { arguments.positional("RUNNER", &runner_, "Whose job"); }

  Task<int> run(fs::path state_dir) override {
    const fs::path socket = daemon::StateFolder(state_dir).control_socket();
    const Json request{{"command", "cancel"}, {"runner", runner_}};
    const std::optional<Json> job = co_await daemon::ask_daemon(socket, request);
    if (!job) throw Error("no daemon is serving {}; start `harrier serve`, which adopts the job", state_dir.string());
    fmt::print("The job '{}' {}.\n", without_control_characters(json_string(*job, "name")),
               json_bool(*job, "was_held") ? "is released" : "is cancelled; its `always()` steps may go on for 45 s");
    co_return 0;
  }

 private:
  std::string runner_;
};

}  // namespace

std::unique_ptr<Command> make_cancel_command() {
  return std::make_unique<CancelCommand>();
}

}  // namespace harrier::cli
