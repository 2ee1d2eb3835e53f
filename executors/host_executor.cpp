#include "executors/host_executor.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <list>
#include <system_error>

#include "base/error.hpp"
#include "base/process.hpp"
#include "executors/keeper.hpp"
#include "executors/process_table.hpp"

namespace harrier::executors {
namespace {

/// A process in the middle of a driver call can take long to die, or never do so.
constexpr Duration kill_limit = std::chrono::seconds(10);
constexpr std::size_t pipe_capacity = 64 << 10;

/// A step's process with all that it starts, and their output.
class ProcessTree {
 public:
  ProcessTree(const Loop& loop, pid_t keeper, Fd socket, Fd out, Fd err, OutputSink* sink)
      : keeper_(loop, keeper),
        socket_(loop, std::move(socket)),
        out_(loop, std::move(out)),
        err_(loop, std::move(err)),
        sink_(sink) {}

  /// Until nothing of the tree is left. Output is read to the end, so that a daemon never gets SIGPIPE.
  Task<> tend() {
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

  void signal_all(int number) const {
    if (gone.is_set()) return;
    for (const ProcessEntry& process : processes()) ::kill(process.pid, number);
  }

  std::vector<ProcessEntry> processes() const { return descendants_of(keeper_.pid()); }
  void kill_all() const { ::shutdown(socket_.get(), SHUT_WR); }
  /// Lets what is left go free.
  void release() const { keeper_.signal(SIGKILL); }
  void drop_sink() { sink_ = nullptr; }

  Event reported;
  Event output_closed;
  Event gone;
  KeeperReport report{KeeperReport::Kind::exited, SIGKILL};

 private:
  Task<> follow_keeper() {
    std::array<char, sizeof(KeeperReport)> bytes{};
    const std::size_t size = co_await socket_.read(bytes);
    if (size == bytes.size()) std::memcpy(&report, bytes.data(), size);
    reported.set();
    co_await keeper_.wait();
  }

  Task<> read_stream(bool is_err) {
    while (!(is_err ? err_closed_ : out_closed_)) {
      Task<> waiting = is_err ? err_.readable() : out_.readable();
      co_await std::move(waiting);
      pump(is_err);
    }
  }

  /// False if there was nothing to read.
  bool pump(bool err_came_first) {
    // Shared by all trees: a sink is done with it on return.
    static std::array<std::array<char, pipe_capacity>, 2> buffers;
    const std::string_view err = read_some(err_, buffers[0], err_closed_);
    const std::string_view out = read_some(out_, buffers[1], out_closed_);
    const bool got_any = !out.empty() || !err.empty();
    if (got_any && sink_ != nullptr) sink_->on_output({out, err, err_came_first});
    if (out_closed_ && err_closed_) output_closed.set();
    return got_any;
  }

  static std::string_view read_some(AsyncFd& pipe, std::span<char> buffer, bool& closed) {
    const std::optional<std::size_t> size = closed ? std::nullopt : pipe.try_read(buffer);
    closed = closed || size == 0;
    return {buffer.data(), size.value_or(0)};
  }

  Process keeper_;
  AsyncFd socket_;
  AsyncFd out_;
  AsyncFd err_;
  bool out_closed_ = false;
  bool err_closed_ = false;
  OutputSink* sink_;
};

[[noreturn]] void explain_failure(const KeeperReport& report, const StepCommand& command) {
  std::string reason = std::generic_category().message(report.value);
  if (report.kind == KeeperReport::Kind::cannot_change_user) reason = "Cannot change to the job user: " + reason;
  if (report.value == E2BIG) reason += " (Linux takes at most 128 KiB in one variable; pass large values in a file)";
  throw Error("An error occurred trying to start process '{}' with working directory '{}'. {}",
              command.program.string(), command.directory.string(), reason);
}

class HostExecutor final : public Executor {
 public:
  HostExecutor(const Loop& loop, HostOptions options) : loop_(loop), options_(std::move(options)), tending_(loop) {}

  Task<int> run(StepCommand command, OutputSink* sink) override {
    std::erase_if(trees_, [](const auto& tree) { return tree->gone.is_set(); });
    const std::shared_ptr<ProcessTree> tree = trees_.emplace_back(start(command, sink));
    tending_.spawn_isolated("a step's processes", tend(tree));
    bool ended = false;
    Task<> running = finally(wait_for_end(tree.get(), &ended), stop_unless(tree.get(), &ended));
    co_await std::move(running);
    if (tree->report.kind != KeeperReport::Kind::exited) explain_failure(tree->report, command);
    co_return exit_code_of(tree->report.value);
  }

  Task<std::vector<std::string>> end_job() override {
    std::vector<std::string> lines;
    for (const std::shared_ptr<ProcessTree>& tree : trees_) {
      if (!tree->gone.is_set()) end_tree(*tree, lines);
    }
    co_await with_timeout(tending_.join(), kill_limit);
    for (const std::shared_ptr<ProcessTree>& tree : std::exchange(trees_, {})) {
      if (tree->gone.is_set()) continue;
      for (const ProcessEntry& process : tree->processes()) {
        lines.push_back(fmt::format("##[warning]Process {} ({}) cannot be killed, and outlives this job.", process.pid,
                                    process.name));
      }
    }
    co_return lines;
  }

 private:
  static Task<> tend(std::shared_ptr<ProcessTree> tree) { co_await tree->tend(); }

  std::shared_ptr<ProcessTree> start(const StepCommand& command, OutputSink* sink) const {
    std::vector<std::string> words{command.program.string()};
    words.insert(words.end(), command.arguments.begin(), command.arguments.end());
    const CStringArray arguments(std::move(words));
    const CStringArray environment(command.environment);
    const std::string oom_score = std::to_string(options_.oom_score);
    // Writing to /dev/stderr opens the pipe anew, which only its owner may do.
    std::optional<FileAccess> as_job_user;
    if (options_.user) as_job_user.emplace(*options_.user);
    const Pipe input = make_pipe();
    Pipe out = make_pipe();
    Pipe err = make_pipe();
    as_job_user.reset();
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) throw_errno("create a socket");
    Fd own_end(ends[0]);
    const Fd keepers_end(ends[1]);
    const User user = options_.user.value_or(User());
    const pid_t keeper = fork_keeper({.program = command.program.c_str(),
                                      .arguments = arguments.get(),
                                      .environment = environment.get(),
                                      .directory = command.directory.c_str(),
                                      .input = input.read_end.get(),
                                      .output = out.write_end.get(),
                                      .errors = err.write_end.get(),
                                      .socket = keepers_end.get(),
                                      .oom_score = oom_score.c_str(),
                                      .change_user = options_.user.has_value(),
                                      .uid = user.uid,
                                      .gid = user.gid,
                                      .groups = user.groups.data(),
                                      .group_count = user.groups.size()});
    return std::make_shared<ProcessTree>(loop_, keeper, std::move(own_end), std::move(out.read_end),
                                         std::move(err.read_end), sink);
  }

  Task<> wait_for_end(ProcessTree* tree, bool* ended) const {
    co_await tree->reported.wait();
    // Something in the background may hold the pipes for ever.
    co_await tree->output_closed.wait_for(options_.output_grace);
    *ended = true;
  }

  Task<> stop_unless(ProcessTree* tree, const bool* ended) const {
    if (!*ended) {
      for (const auto& [number, grace] :
           {std::pair(SIGINT, options_.interrupt_grace), std::pair(SIGTERM, options_.terminate_grace)}) {
        if (!tree->reported.is_set()) tree->signal_all(number);
        co_await tree->reported.wait_for(grace);
      }
      tree->kill_all();
      co_await tree->gone.wait_for(kill_limit);
    }
    tree->drop_sink();
  }

  bool is_spared(pid_t pid) const {
    if (!options_.spare_unless_tracked_as) return false;
    const std::vector<std::string> variables = environment_of(pid);
    return std::any_of(variables.begin(), variables.end(), [this](const std::string& variable) {
      const auto pair = split_once(variable, "=");
      return pair && pair->first == "RUNNER_TRACKING_ID" && pair->second != *options_.spare_unless_tracked_as;
    });
  }

  void end_tree(const ProcessTree& tree, std::vector<std::string>& lines) const {
    std::vector<ProcessEntry> doomed = tree.processes();
    const bool spares_some =
        std::erase_if(doomed, [this](const ProcessEntry& process) { return is_spared(process.pid); }) != 0;
    for (const ProcessEntry& process : doomed) {
      lines.push_back(fmt::format("Terminate orphan process: pid ({}) ({})", process.pid, process.name));
      if (spares_some) ::kill(process.pid, SIGKILL);
    }
    if (spares_some) {
      tree.release();
    } else {
      tree.kill_all();
    }
  }

  Loop loop_;
  HostOptions options_;
  std::list<std::shared_ptr<ProcessTree>> trees_;
  TaskGroup tending_;
};

}  // namespace

std::unique_ptr<Executor> make_host_executor(const Loop& loop, HostOptions options) {
  return std::make_unique<HostExecutor>(loop, std::move(options));
}

}  // namespace harrier::executors
