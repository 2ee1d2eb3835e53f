#include "executors/process/process_tree.hpp"

namespace harrier::executors {
namespace {

class HostExecutor final : public Executor {
 public:
  HostExecutor(const Loop& loop, StepStarter* starter) : loop_(loop), starter_(*starter), trees_(loop, {}) {}
  HostExecutor(const Loop& loop, std::unique_ptr<StepStarter> starter, Graces graces)
      : loop_(loop), own_starter_(std::move(starter)), starter_(*own_starter_), trees_(loop, graces) {}

  Task<int> run(StepCommand command, OutputSink* sink) override {
    StepPlumbing plumbing(command);
    starter_.start(command, std::move(plumbing.steps_ends));
    auto tree = std::make_shared<ProcessTree>(loop_, std::move(plumbing), sink);
    const int exit_code = co_await trees_.follow(std::move(tree), &command);
    co_return exit_code;
  }

  Task<std::vector<std::string>> end_job() override {
    std::vector<std::string> lines;
    if (!trees_.living().empty()) lines = starter_.name_orphans();
    for (const std::shared_ptr<ProcessTree>& tree : trees_.living()) tree->kill_all();
    co_await trees_.wait_for_all();
    if (trees_.living().empty()) co_return lines;
    for (std::string& line : starter_.name_survivors()) lines.push_back(std::move(line));
    co_return lines;
  }

 private:
  Loop loop_;
  std::unique_ptr<StepStarter> own_starter_;
  StepStarter& starter_;
  ProcessTrees trees_;
};

}  // namespace

std::unique_ptr<Executor> make_host_executor(const Loop& loop, StepStarter* starter) {
  return std::make_unique<HostExecutor>(loop, starter);
}

std::unique_ptr<Executor> make_host_executor(const Loop& loop, std::unique_ptr<StepStarter> starter, Graces graces) {
  return std::make_unique<HostExecutor>(loop, std::move(starter), graces);
}

}  // namespace harrier::executors
