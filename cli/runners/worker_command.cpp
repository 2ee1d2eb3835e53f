#include "cli/commands.hpp"
#include "worker/spare_worker.hpp"
#include "worker/worker.hpp"

namespace harrier::cli {
namespace {

class WorkerCommand final : public Command {
 public:
  explicit WorkerCommand(bool is_spare) : is_spare_(is_spare) {}

  void declare(Arguments&) override {}
  Task<int> run(fs::path) override { return is_spare_ ? worker::run_spare_worker() : worker::run_worker(); }

 private:
  bool is_spare_;
};

}  // namespace

std::unique_ptr<Command> make_worker_command(bool is_spare) {
  return std::make_unique<WorkerCommand>(is_spare);
}

}  // namespace harrier::cli
