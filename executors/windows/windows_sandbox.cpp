#include <algorithm>

#include "base/error.hpp"
#include "base/text/command_line.hpp"
#include "executors/host.hpp"
#include "executors/windows/job_object.hpp"
#include "executors/windows/keeper.hpp"
#include "executors/windows/user_session.hpp"

namespace harrier::executors {
namespace {

[[noreturn]] void lack(std::string_view what) {
  throw Error("Windows cannot {}", what);
}

/// An account and a job object. The configuration refuses the keys that would ask for more.
class WindowsSandbox final : public Sandbox {
 public:
  explicit WindowsSandbox(std::optional<User> user) : user_(std::move(user)) {}

  StringMap load_profile(bool anew) override {
    if (anew) remove_profile(user_.value());
    return session().variables();
  }

  void start(const StepCommand& command, StepStreams streams) override {
    const std::string line = command.argument_line.empty() ? join_arguments(command.arguments) : command.argument_line;
    const ProcessSpec spec{
        .program = own_executable(),
        .arguments = {"harrier", std::string(keeper_flag), command.program.string(), command.directory.string(), line},
        .environment = command.environment,
        .directory = own_executable().parent_path(),
        .descriptors = {streams.input.get(), streams.output.get(), streams.errors.get(), streams.control.get()}};
    const Launched keeper =
        launch(spec, {.token = user_ ? session().token() : nullptr, .job = job_.handle(), .own_console = true});
    if (!keeper.process) throw_win32("start a step's first process, " + spec.program.string(), keeper.error);
  }

  std::vector<std::string> name_orphans() override {
    return describe_processes("Terminate orphan process: pid ({}) ({})");
  }
  std::vector<std::string> name_survivors() override {
    return describe_processes("##[warning]Process {} ({}) cannot be killed, and outlives this job.");
  }

  Task<bool> end_processes() override {
    // One in the middle of a driver's call can take long to die, or never do so.
    constexpr Duration patience = std::chrono::seconds(10);
    job_.kill();
    if (session_) session_->end_processes();
    for (const auto start = SteadyClock::now(); !job_.processes().empty();) {
      if (elapsed_since(start) > patience) co_return false;
      co_await sleep_for(Duration(5));
    }
    co_return true;
  }
  Task<> destroy() override {
    session_.reset();
    co_return;
  }

  void limit_memory(std::uint64_t bytes) override { job_.limit_memory(bytes); }
  void limit_cpus(double cpus) override { job_.limit_cpus(cpus); }
  void limit_processes(int count) override { job_.limit_processes(count); }
  LimitHits limit_hits() const override { return job_.limit_hits(); }

  // Each job asks for these, and here they need nothing.
  std::vector<Fd> open_view() override { return {}; }
  void create(ProcessRules) override {}
  void keep_logins_inside() override {}
  void allow_devices(const std::vector<devices::Node>&) override {}
  std::vector<container::PrivateFolder> make_private_folders(const std::vector<fs::path>&,
                                                             const std::vector<fs::path>&) override {
    return {};
  }
  Task<> remove_overlay() override { co_return; }

  std::string_view hide_devices(const std::vector<devices::Node>&) override { lack("hide a GPU from a process"); }
  void pin_to(const devices::CpuShare&) override { lack("keep a job near its devices"); }
  fs::path show_at_common_path(const Fd&) override { lack("give a job paths of its own"); }
  void show_home(const fs::path&) override { lack("give a job paths of its own"); }
  Fd open_mount_source(const fs::path&) override { lack("give a job paths of its own"); }
  void mount(const Fd&, const fs::path&, bool) override { lack("give a job paths of its own"); }
  Task<> overlay_tool_cache(fs::path, fs::path) override { lack("give a job paths of its own"); }
  Task<> make_private_network() override { lack("give a job a network of its own"); }
  Fd listen_inside(const Endpoint&) override { lack("give a job a network of its own"); }
  Task<std::string> limit_builds(Confinement) override { lack("run a job's containers"); }
  void cover_socket(const fs::path&, Fd) override { lack("run a job's containers"); }
  Task<> keep_socket_covered() override { lack("run a job's containers"); }
  std::string container_overlay() const override { lack("run a job's containers"); }

 private:
  const UserSession& session() { return session_ ? *session_ : session_.emplace(user_.value()); }

  std::vector<std::string> describe_processes(std::string_view format) const {
    std::vector<std::string> lines;
    for (const ProcessId pid : job_.processes()) {
      const fs::path program = program_of(pid);
      const bool is_harriers =
          program.filename() == own_executable().filename() || iequals(program.stem().string(), "conhost");
      if (!program.empty() && !is_harriers)
        lines.push_back(fmt::format(fmt::runtime(format), pid, program.stem().string()));
    }
    return lines;
  }

  std::optional<User> user_;
  std::optional<UserSession> session_;
  JobObject job_;
};

}  // namespace

std::unique_ptr<Sandbox> make_sandbox(const Loop&, SandboxOptions options) {
  return std::make_unique<WindowsSandbox>(std::move(options.user));
}

std::unique_ptr<Executor> make_host_executor(const Loop& loop, std::optional<User> user) {
  return make_host_executor(loop, std::make_unique<WindowsSandbox>(std::move(user)), {});
}

void enter_view(const std::vector<Fd>&) {
  lack("give a job paths of its own");
}

}  // namespace harrier::executors
