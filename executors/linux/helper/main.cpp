// The step helper: a static program that stays in a job container, where it starts a keeper for each step.
//   harrier-step serve SOCKET [PORT...]
//   harrier-step give-back FOLDER     gives all in FOLDER to the folder's owner
// On the host it is one step's keeper. Its descriptors from 3 on are then the keeper's socket, the step's file, its v2
// cgroup, and the `tasks` files of its v1 ones.
//   harrier-step keep OOM_SCORE HAS_V2_CGROUP V1_CGROUPS [UID GID GROUP...]
// Under any other name it is the launcher.

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "executors/linux/helper/helper_wire.hpp"
#include "executors/linux/helper/launcher.hpp"
#include "executors/linux/process/keeper.hpp"
#include "executors/linux/sandbox/ownership.hpp"

namespace harrier::executors {
namespace {

/// The container's own loopback, which the worker relays to the host's.
int listen_on_loopback(int port) {
  const int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::listen(listener, SOMAXCONN) == 0)
    return listener;
  ::close(listener);
  return -1;
}

bool greet(int worker, std::span<char*> ports) {
  std::vector<int> files{::memfd_create("greeting", MFD_CLOEXEC)};
  for (const char* port : ports) {
    if (const int listener = listen_on_loopback(std::atoi(port)); listener >= 0) files.push_back(listener);
  }
  ::dprintf(files[0], "%u%c%u%c", ::getuid(), 0, ::getgid(), 0);
  for (char** variable = environ; *variable != nullptr; ++variable) ::dprintf(files[0], "%s%c", *variable, 0);
  const bool sent = send_descriptors(worker, files.data(), static_cast<int>(files.size()));
  for (const int file : files) ::close(file);
  return sent;
}

std::string locate(const std::string& program, char* const* environment) {
  std::string_view folders;
  for (; *environment != nullptr; ++environment) {
    if (std::string_view(*environment).starts_with("PATH=")) folders = *environment + std::strlen("PATH=");
  }
  while (program.find('/') == std::string::npos && !folders.empty()) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    folders.remove_prefix(std::min(folder.size() + 1, folders.size()));
    std::string candidate = std::string(folder) + '/' + program;
    struct stat status{};
    if (::stat(candidate.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(candidate.c_str(), X_OK) == 0)
      return candidate;
  }
  return program.find('/') == std::string::npos ? "" : program;
}

/// What a step's file says.
class Step {
 public:
  explicit Step(int file) : text_(::lseek(file, 0, SEEK_END), '\0') {
    if (::pread(file, text_.data(), text_.size(), 0) != std::ssize(text_)) text_.clear();
    for (std::size_t at = 0; at < text_.size(); at += std::strlen(&text_[at]) + 1) entries_.push_back(&text_[at]);
    variables_start_ = 2 + std::atoi(entries_.at(1)) + 1;
    entries_.insert(entries_.begin() + variables_start_ - 1, nullptr);
    entries_.push_back(nullptr);
  }
  Step(const Step&) = delete;

  KeeperPlan plan(int input, int output, int errors, int socket) const {
    return {.program = entries_[2],
            .arguments = &entries_[2],
            .environment = &entries_[variables_start_],
            .directory = entries_[0],
            .input = input,
            .output = output,
            .errors = errors,
            .socket = socket,
            .oom_score = "500"};
  }

 private:
  std::string text_;
  std::vector<char*> entries_;
  int variables_start_;
};

void start_step(const int (&files)[most_passed_descriptors]) {
  const Step step(files[0]);
  KeeperPlan plan = step.plan(files[1], files[2], files[3], files[4]);
  const std::string program = locate(plan.program, plan.environment);
  plan.program = program.c_str();
  const pid_t keeper = fork_keeper(plan);
  const KeeperReport failure{KeeperReport::Kind::cannot_execute, errno};
  if (keeper < 0) ::send(files[4], &failure, sizeof failure, MSG_NOSIGNAL);
}

[[noreturn]] void keep(std::span<char*> words) {
  sigset_t all;
  sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  const Step step(4);
  KeeperPlan plan = step.plan(0, 1, 2, 3);
  plan.oom_score = words[0];
  plan.cgroup = std::atoi(words[1]) != 0 ? 5 : -1;
  constexpr int task_files[max_v1_cgroups]{6, 7, 8, 9, 10};
  plan.v1_task_files = task_files;
  plan.v1_cgroup_count = std::clamp(std::atoi(words[2]), 0, max_v1_cgroups);
  std::vector<gid_t> ids;
  for (const char* word : words.subspan(3)) ids.push_back(std::strtoul(word, nullptr, 10));
  plan.change_user = !ids.empty();
  if (plan.change_user) {
    plan.uid = ids[0];
    plan.gid = ids.at(1);
    plan.groups = ids.data() + 2;
    plan.group_count = ids.size() - 2;
  }
  become_keeper(plan);
}

int serve(std::string_view path, std::span<char*> ports) {
  // Its keepers are reaped by the kernel.
  std::signal(SIGCHLD, SIG_IGN);
  // The engine gives none, or the usual one, by its version.
  ::umask(022);
  const int worker = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (::connect(worker, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 || !greet(worker, ports)) {
    std::perror("harrier-step cannot reach the worker");
    return 1;
  }
  for (int files[most_passed_descriptors]; receive_descriptors(worker, files) == most_passed_descriptors;) {
    start_step(files);
    for (const int file : files) ::close(file);
  }
  return 0;
}

int give_back(const char* folder) {
  struct stat top{};
  return ::stat(folder, &top) == 0 && chown_tree((std::string(folder) + "/.").c_str(), top.st_uid, top.st_gid) ? 0 : 1;
}

}  // namespace
}  // namespace harrier::executors

int main(int argc, char** argv) {
  if (argc > 0 && !std::string_view(argv[0]).ends_with("harrier-step")) return harrier::executors::launch(argv);
  const std::string_view command = argc > 1 ? argv[1] : "";
  if (command == "serve" && argc >= 3) return harrier::executors::serve(argv[2], {argv + 3, argv + argc});
  if (command == "keep" && argc >= 5) harrier::executors::keep({argv + 2, argv + argc});
  if (command == "give-back" && argc == 3) return harrier::executors::give_back(argv[2]);
  std::fputs("harrier-step is for Harrier's own use\n", stderr);
  return 2;
}
