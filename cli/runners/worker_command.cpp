#include "cli/commands.hpp"
#include "worker/worker.hpp"

namespace harrier::cli {
namespace {

class WorkerCommand final : public Command {
 public:
  void declare(Arguments&) override {}
  Task<int> run(fs::path) override { return worker::run_worker(); }
};

}  // namespace

std::unique_ptr<Command> make_worker_command() {
  return std::make_unique<WorkerCommand>();
}

}  // namespace harrier::cli
