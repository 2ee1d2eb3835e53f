#include "executors/process/process_tree.hpp"

#include <array>
#include <cstring>

namespace harrier::executors {
namespace {

/// A process in the middle of a driver call can take long to die, or never do so.
constexpr Duration kill_limit = std::chrono::seconds(10);
constexpr std::size_t pipe_capacity = 64 << 10;

std::string_view read_waiting(AsyncFd& pipe, std::span<char> buffer, bool& closed) {
  const std::optional<std::size_t> size = closed ? std::nullopt : pipe.try_read(buffer);
  closed = closed || size == 0;
  return {buffer.data(), size.value_or(0)};
}

Task<> tend_tree(std::shared_ptr<ProcessTree> tree) {
  co_await tree->tend();
}

}  // namespace

ProcessTree::ProcessTree(const Loop& loop, StepPlumbing plumbing, OutputSink* sink)
    : socket_(loop, std::move(plumbing.control)),
      out_(loop, std::move(plumbing.output)),
      err_(loop, std::move(plumbing.errors)),
      sink_(sink) {}

Task<> ProcessTree::tend() {
  const Loop loop = co_await current_loop;
  TaskGroup readers(loop);
  readers.spawn(read_stream(true));
  readers.spawn(read_stream(false));
  co_await readers.run(follow_keeper());
  // What is in the pipes now, and no more: a process that was set free may write for ever.
  for (int round = 0; round < 32 && pump(false); ++round) {
  }
  output_closed.set();
  gone.set();
}

void ProcessTree::kill_all() const {
  order(KeeperOrder::kill);
}

Task<> ProcessTree::follow_keeper() {
  std::array<char, sizeof(KeeperReport)> bytes{};
  std::size_t size = co_await socket_.read(bytes);
  if (size == bytes.size()) std::memcpy(&report.emplace(), bytes.data(), size);
  reported.set();
  while (size != 0) size = co_await socket_.read(bytes);
}

Task<> ProcessTree::read_stream(bool is_err) {
  while (!(is_err ? err_closed_ : out_closed_)) {
    Task<> waiting = is_err ? err_.readable() : out_.readable();
    co_await std::move(waiting);
    pump(is_err);
  }
}

/// False if there was nothing to read.
bool ProcessTree::pump(bool err_came_first) {
  // Shared by all trees: a sink is done with it on return.
  static std::array<std::array<char, pipe_capacity>, 2> buffers;
  const std::string_view err = read_waiting(err_, buffers[0], err_closed_);
  const std::string_view out = read_waiting(out_, buffers[1], out_closed_);
  const bool got_any = !out.empty() || !err.empty();
  if (got_any && sink_ != nullptr) sink_->on_output({out, err, err_came_first});
  if (out_closed_ && err_closed_) output_closed.set();
  return got_any;
}

const std::list<std::shared_ptr<ProcessTree>>& ProcessTrees::living() {
  std::erase_if(trees_, [](const auto& tree) { return tree->gone.is_set(); });
  return trees_;
}

Task<int> ProcessTrees::follow(std::shared_ptr<ProcessTree> tree, const StepCommand* command) {
  living();
  trees_.push_back(tree);
  tending_.spawn_isolated("a step's processes", tend_tree(tree));
  bool ended = false;
  Task<> running = finally(wait_for_end(tree.get(), &ended), stop_unless(tree.get(), &ended));
  co_await std::move(running);
  co_return exit_code_in(tree->report, *command);
}

Task<> ProcessTrees::wait_for_all() {
  if (tending_.size() != 0) co_await with_timeout(tending_.join(), kill_limit);
}

Task<> ProcessTrees::wait_for_end(ProcessTree* tree, bool* ended) const {
  co_await tree->reported.wait();
  // Something in the background may hold the pipes for ever.
  const bool is_closed = co_await tree->output_closed.wait_for(graces_.output);
  // There the official runner then ends it, and a workflow may count on its files and ports being free.
  *ended = is_closed || platform().has_linux_kernel;
}

Task<> ProcessTrees::stop_unless(ProcessTree* tree, const bool* ended) const {
  if (!*ended) {
    for (const auto& [order, grace] :
         {std::pair(KeeperOrder::interrupt, graces_.interrupt), std::pair(KeeperOrder::terminate, graces_.terminate)}) {
      if (!tree->reported.is_set()) tree->order(order);
      co_await tree->reported.wait_for(grace);
    }
    tree->kill_all();
    co_await tree->gone.wait_for(kill_limit);
  }
  tree->drop_sink();
}

}  // namespace harrier::executors
