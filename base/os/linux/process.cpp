#include "base/os/process.hpp"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"

namespace harrier {
namespace {

std::vector<std::string> assignments(const StringMap& environment) {
  std::vector<std::string> strings;
  for (const auto& [name, value] : environment) strings.push_back(name + '=' + value);
  return strings;
}

Fd open_pidfd(pid_t pid) {
  Fd pidfd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (pidfd) return pidfd;
  const int code = errno;
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
  errno = code;
  throw_errno("watch a child process (Harrier needs Linux 5.3 or later)");
}

class SpawnOptions {
 public:
  explicit SpawnOptions(const ProcessSpec& spec) {
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    const int count = std::max(3, static_cast<int>(spec.descriptors.size()));
    for (int target = 0; target < count; ++target) {
      const int source = target < std::ssize(spec.descriptors) ? spec.descriptors[target] : -1;
      if (source < 0) {
        posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
      } else {
        // A copy above the targets cannot be overwritten before its turn.
        copies_.emplace_back(::fcntl(source, F_DUPFD_CLOEXEC, count));
        posix_spawn_file_actions_adddup2(&actions, copies_.back().get(), target);
      }
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, count);
    if (!spec.directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, spec.directory.c_str());
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                             (spec.new_session ? POSIX_SPAWN_SETSID : 0)));
  }
  SpawnOptions(const SpawnOptions&) = delete;

  ~SpawnOptions() {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};

 private:
  std::vector<Fd> copies_;
};

/// After drop_privileges() the real user is nobody's, and a child would be refused whatever it tests with access().
class AsEffectiveUser {
 public:
  AsEffectiveUser() { become(::geteuid()); }
  AsEffectiveUser(const AsEffectiveUser&) = delete;
  ~AsEffectiveUser() { become(real_user_); }

 private:
  static void become(uid_t user) {
    const int earlier_error = errno;
    if (::getuid() != user && ::setresuid(user, -1, -1) != 0) std::abort();
    errno = earlier_error;
  }

  uid_t real_user_ = ::getuid();
};

}  // namespace

CStringArray::CStringArray(std::vector<std::string> strings) : strings_(std::move(strings)) {
  for (std::string& text : strings_) pointers_.push_back(text.data());
  pointers_.push_back(nullptr);
}

CStringArray::CStringArray(const StringMap& environment) : CStringArray(assignments(environment)) {}

void kill_group(pid_t leader) {
  if (leader > 1) ::kill(-leader, SIGKILL);
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Process Process::spawn(const Loop& loop, const ProcessSpec& spec) {
  const SpawnOptions options(spec);
  const CStringArray arguments(spec.arguments);
  const CStringArray environment(spec.environment);
  pid_t pid = 0;
  {
    const AsEffectiveUser as_user;
    errno = ::posix_spawnp(&pid, spec.program.c_str(), &options.actions, &options.attributes, arguments.get(),
                           environment.get());
  }
  if (errno != 0) throw_errno("start " + spec.program.string());
  return {loop, pid};
}

Process Process::split_off(const Loop& loop, Fd channel, const std::function<Task<int>(Fd)>& body) {
  const pid_t pid = ::fork();
  if (pid < 0) throw_errno("start a process");
  if (pid != 0) return {loop, pid};
  constexpr int kept = 3;
  ::dup3(::fcntl(channel.get(), F_DUPFD, kept + 1), kept, O_CLOEXEC);
  ::closefrom(kept + 1);
  try {
    // No destructor may run: the objects of the callers still name the descriptors that were just closed.
    ::_exit(run_loop(body(Fd(kept))));
  } catch (const std::exception& error) {
    log_error("{}", error.what());
  }
  ::_exit(1);
}

Process::Process(const Loop& loop, pid_t pid) : Process(loop, pid, open_pidfd(pid), {}) {}

Process::~Process() {
  if (pid_ == 0 || exit_code_) return;
  signal(SIGKILL);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Process::signal(int number) const {
  // Until it is reaped, the pid cannot be anyone else's.
  if (pid_ != 0 && !exit_code_) ::kill(pid_, number);
}

bool Process::has_ended() {
  if (exit_code_) return true;
  int status = 0;
  const pid_t reaped = ::waitpid(pid_, &status, WNOHANG);
  if (reaped < 0) throw_errno("wait for a child process");
  if (reaped == pid_) exit_code_ = exit_code_of(status);
  return exit_code_.has_value();
}

Task<int> Process::wait() {
  while (!has_ended()) co_await pidfd_.readable();
  co_return exit_code_.value();
}

Task<> Process::kill_and_wait() {
  if (pid_ == 0 || exit_code_) co_return;
  ::kill(-pid_, SIGKILL);
  signal(SIGKILL);
  const std::optional<int> ended = co_await with_timeout(wait(), std::chrono::seconds(1));
  if (!ended) abandon();
}

ProcessSpec shell_command(const std::string& line) {
  return {.program = "/bin/sh", .arguments = {"sh", "-c", line}, .directory = "/"};
}

std::optional<fs::path> find_program(std::string_view name, std::string_view search_path) {
  std::optional<fs::path> not_executable;
  for (const std::string_view folder : split(search_path, ':')) {
    fs::path candidate = fs::path(folder) / name;
    std::error_code error;
    const fs::file_status status = fs::status(candidate, error);
    if (folder.empty() || !fs::is_regular_file(status)) continue;
    constexpr fs::perms any_execute = fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec;
    if ((status.permissions() & any_execute) != fs::perms::none) return candidate;
    if (!not_executable) not_executable = std::move(candidate);
  }
  return not_executable;
}

}  // namespace harrier
