#pragma once

#include <list>

#include "base/os/process.hpp"
#include "executors/process/keeper_link.hpp"
#include "executors/step_starter.hpp"

namespace harrier::executors {

/// A step's process with all that it starts, and their output.
class ProcessTree {
 public:
  ProcessTree(const Loop& loop, StepPlumbing plumbing, OutputSink* sink);

  /// Until nothing of the tree is left. Output is read to the end, so that a daemon never gets SIGPIPE.
  Task<> tend();
  void order(KeeperOrder order) const { order_keeper(socket_.get(), order); }
  void kill_all() const;
  void drop_sink() { sink_ = nullptr; }

  Event reported;
  Event output_closed;
  Event gone;
  std::optional<KeeperReport> report;

 private:
  Task<> follow_keeper();
  Task<> read_stream(bool is_err);
  bool pump(bool err_came_first);

  AsyncFd socket_;
  AsyncFd out_;
  AsyncFd err_;
  bool out_closed_ = false;
  bool err_closed_ = false;
  OutputSink* sink_;
};

/// The trees of one job's steps.
class ProcessTrees {
 public:
  ProcessTrees(const Loop& loop, Graces graces) : graces_(graces), tending_(loop) {}

  /// Sees a step through, as Executor::run() says.
  Task<int> follow(std::shared_ptr<ProcessTree> tree, const StepCommand* command);
  /// Those of which something is left.
  const std::list<std::shared_ptr<ProcessTree>>& living();
  /// Waits a while for the trees to end, and then stops tending them.
  Task<> wait_for_all();

 private:
  Task<> wait_for_end(ProcessTree* tree, bool* ended) const;
  Task<> stop_unless(ProcessTree* tree, const bool* ended) const;

  Graces graces_;
  std::list<std::shared_ptr<ProcessTree>> trees_;
  TaskGroup tending_;
};

}  // namespace harrier::executors
