#include "executors/linux/process/keeper.hpp"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>

#include "executors/linux/process/process_scan.hpp"

// All that happens between fork and exec is in this file. It promises that a step runs its first instruction already
// in the job's cgroup, as the job's user, with default signal handling and with no descriptor but its three streams; or
// else that it never runs, and the socket says why. All but fork_keeper() may run in a forked child of a threaded
// process, where another thread's lock stays held for ever, so an allocation, a log line or an exception can hang the
// step. After vfork() the step even shares the keeper's memory, and may change none of it. The order matters too. The
// cgroup is entered and the user changed before the step's folder is entered, so no path of the job's is followed with
// root's rights. The keeper becomes a subreaper before the step exists, or an early orphan would escape to init. It
// keeps every signal blocked, since its signalfd sees only a SIGCHLD that is.
namespace harrier::executors {
namespace {

constexpr int socket_descriptor = 3;

void report(KeeperReport::Kind kind, int value) {
  const KeeperReport message{kind, value};
  ::send(socket_descriptor, &message, sizeof message, MSG_NOSIGNAL);
}

[[noreturn]] void give_up(KeeperReport::Kind kind) {
  report(kind, errno);
  ::_exit(127);
}

/// The step's three streams and the socket become 0 to 3. The `tasks` files of its v1 cgroups follow, and then its v2
/// one.
void keep_only_planned_descriptors(const KeeperPlan& plan) {
  int copies[socket_descriptor + 2 + max_v1_cgroups] = {plan.input, plan.output, plan.errors, plan.socket};
  int count = socket_descriptor + 1 + plan.v1_cgroup_count;
  std::copy_n(plan.v1_task_files, plan.v1_cgroup_count, copies + socket_descriptor + 1);
  if (plan.cgroup >= 0) copies[count++] = plan.cgroup;
  for (int target = 0; target < count; ++target) copies[target] = ::fcntl(copies[target], F_DUPFD, count);
  for (int target = 0; target < count; ++target)
    ::dup3(copies[target], target, target < socket_descriptor ? 0 : O_CLOEXEC);
  ::closefrom(count);
}

[[noreturn]] void become_step(const KeeperPlan& plan) {
  // A group of its own, so that a script's `kill 0` reaches only the step. An operator's shell needs a session too.
  if (::isatty(0) != 0 && ::setsid() > 0) {
    ::ioctl(0, TIOCSCTTY, 0);
  } else {
    ::setpgid(0, 0);
  }
  for (int file = 1; file <= plan.v1_cgroup_count; ++file) {
    if (::write(socket_descriptor + file, "0", 1) < 0) give_up(KeeperReport::Kind::cannot_enter_cgroup);
  }
  // The raw calls: glibc's would change every thread that it knows of, in memory that the keeper shares.
  if (plan.change_user && (::syscall(SYS_setgroups, plan.group_count, plan.groups) != 0 ||
                           ::syscall(SYS_setresgid, plan.gid, plan.gid, plan.gid) != 0 ||
                           ::syscall(SYS_setresuid, plan.uid, plan.uid, plan.uid) != 0)) {
    give_up(KeeperReport::Kind::cannot_change_user);
  }
  if (::chdir(plan.directory) != 0) give_up(KeeperReport::Kind::cannot_enter_directory);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execve(plan.program, plan.arguments, plan.environment);
  give_up(KeeperReport::Kind::cannot_execute);
}

/// Being born in a cgroup costs nothing, while moving into one waits for every CPU.
pid_t fork_into(int cgroup) {
  clone_args arguments{};
  arguments.flags = CLONE_INTO_CGROUP;
  arguments.exit_signal = SIGCHLD;
  arguments.cgroup = cgroup;
  if (const long child = ::syscall(SYS_clone3, &arguments, sizeof arguments); child >= 0)
    return static_cast<pid_t>(child);
  // Before Linux 5.7, or under a container's filter of system calls.
  const pid_t child = ::_Fork();
  if (child == 0 && ::write(::openat(cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) < 0)
    give_up(KeeperReport::Kind::cannot_enter_cgroup);
  return child;
}

pid_t start_step(const KeeperPlan& plan) {
  const pid_t step = plan.cgroup < 0 ? ::vfork() : fork_into(socket_descriptor + 1 + plan.v1_cgroup_count);
  if (step == 0) become_step(plan);
  if (step < 0) give_up(KeeperReport::Kind::cannot_execute);
  return step;
}

/// Their own children then become the keeper's, for the next round.
void kill_children() {
  const pid_t self = ::getpid();
  ProcessScan scan;
  for (ProcessEntry entry; scan.next(entry);) {
    if (entry.parent != self) continue;
    // The whole group too, which a process that forks as fast as it is killed cannot outrun.
    const pid_t group = ::getpgid(entry.pid);
    if (group > 1 && group != ::getpgrp()) ::kill(-group, SIGKILL);
    ::kill(entry.pid, SIGKILL);
  }
}

/// False once the socket is closed.
bool take_order() {
  unsigned char number = 0;
  if (::read(socket_descriptor, &number, 1) != 1) return false;
  const pid_t self = ::getpid();
  // All are found before any is signalled: one that dies takes its children's line of descent with it.
  pid_t found[16384];
  std::size_t count = 0;
  ProcessScan scan;
  for (ProcessEntry entry; count < std::size(found) && scan.next(entry);) {
    if (!entry.zombie && scan.is_below(entry, self)) found[count++] = entry.pid;
  }
  for (std::size_t at = 0; at < count; ++at) ::kill(found[at], number);
  return true;
}

}  // namespace

void become_keeper(const KeeperPlan& plan) {
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  // A session of its own: no process below can join a group that lies outside it.
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A step may have stopped it, and it has work to do when its parent dies.
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  ::prctl(PR_SET_NAME, "harrier-keeper");
  keep_only_planned_descriptors(plan);
  if (const int score = ::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC); score >= 0) {
    [[maybe_unused]] const ssize_t best_effort = ::write(score, plan.oom_score, std::strlen(plan.oom_score));
    ::close(score);
  }
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  pollfd events[] = {{::signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0},
                     {socket_descriptor, POLLIN, 0}};
  const pid_t step = start_step(plan);
  for (int fd = 0; fd < socket_descriptor; ++fd) ::close(fd);

  int pause_milliseconds = 100;
  for (bool killing = false;;) {
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG | __WALL)) != 0;) {
      if (ended < 0) ::_exit(0);
      if (ended == step) report(KeeperReport::Kind::exited, status);
    }
    if (killing) kill_children();
    // An orphan is handed over with no signal, so while killing look again in any case: less and less often, since a
    // process may stay in a driver's call for ever.
    ::poll(events, killing ? 1 : 2, killing ? pause_milliseconds : -1);
    if (killing) pause_milliseconds = std::min(pause_milliseconds + pause_milliseconds / 8, 10'000);
    killing = killing || (events[1].revents != 0 && !take_order());
    for (signalfd_siginfo ignored; ::read(events[0].fd, &ignored, sizeof ignored) > 0;) {
    }
  }
}

pid_t fork_keeper(const KeeperPlan& plan) {
  // The keeper takes no signal, and must not run its parent's handlers even for an instant.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  const pid_t keeper = ::fork();
  if (keeper == 0) become_keeper(plan);
  const int code = errno;
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  errno = code;
  return keeper;
}

}  // namespace harrier::executors
