#include "executors/linux/process/process_tree.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"

namespace harrier::executors {
namespace {

/// A process in the middle of a driver call can take long to die, or never do so.
constexpr Duration kill_limit = std::chrono::seconds(10);
constexpr std::size_t pipe_capacity = 64 << 10;

std::string_view read_some(AsyncFd& pipe, std::span<char> buffer, bool& closed) {
  const std::optional<std::size_t> size = closed ? std::nullopt : pipe.try_read(buffer);
  closed = closed || size == 0;
  return {buffer.data(), size.value_or(0)};
}

[[noreturn]] void explain_failure(const KeeperReport& report, const StepCommand& command) {
  std::string reason = std::generic_category().message(report.value);
  if (report.kind == KeeperReport::Kind::cannot_change_user) reason = "Cannot change to the job user: " + reason;
  if (report.kind == KeeperReport::Kind::cannot_enter_cgroup) reason = "Cannot enter the job's cgroup: " + reason;
  if (report.value == E2BIG) reason += " (Linux takes at most 128 KiB in one variable; pass large values in a file)";
  throw Error("An error occurred trying to start process '{}' with working directory '{}'. {}",
              command.program.string(), command.directory.string(), reason);
}

Task<> tend_tree(std::shared_ptr<ProcessTree> tree) {
  co_await tree->tend();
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

void ProcessTree::signal_all(int number) const {
  const auto order = static_cast<unsigned char>(number);
  ::send(socket_.get(), &order, 1, MSG_NOSIGNAL);
}

void ProcessTree::kill_all() const {
  ::shutdown(socket_.get(), SHUT_WR);
}

Task<> ProcessTree::follow_keeper() {
  std::array<char, sizeof(KeeperReport)> bytes{};
  std::size_t size = co_await socket_.read(bytes);
  if (size == bytes.size()) std::memcpy(&report, bytes.data(), size);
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
  const std::string_view err = read_some(err_, buffers[0], err_closed_);
  const std::string_view out = read_some(out_, buffers[1], out_closed_);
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
  if (tree->report.kind != KeeperReport::Kind::exited) explain_failure(tree->report, *command);
  co_return exit_code_of(tree->report.value);
}

Task<> ProcessTrees::wait_for_all() {
  if (tending_.size() != 0) co_await with_timeout(tending_.join(), kill_limit);
}

Task<> ProcessTrees::wait_for_end(ProcessTree* tree, bool* ended) const {
  co_await tree->reported.wait();
  // Something in the background may hold the pipes for ever.
  co_await tree->output_closed.wait_for(graces_.output);
  *ended = true;
}

Task<> ProcessTrees::stop_unless(ProcessTree* tree, const bool* ended) const {
  if (!*ended) {
    for (const auto& [number, grace] : {std::pair(SIGINT, graces_.interrupt), std::pair(SIGTERM, graces_.terminate)}) {
      if (!tree->reported.is_set()) tree->signal_all(number);
      co_await tree->reported.wait_for(grace);
    }
    tree->kill_all();
    co_await tree->gone.wait_for(kill_limit);
  }
  tree->drop_sink();
}

}  // namespace harrier::executors
