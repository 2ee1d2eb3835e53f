// The step helper: a static program that stays in a job container, where it starts a keeper for each step.
//   harrier-step serve SOCKET PORT
//   harrier-step give-back FOLDER     gives all in FOLDER to the folder's owner

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "executors/helper_wire.hpp"
#include "executors/keeper.hpp"
#include "executors/ownership.hpp"

namespace harrier::executors {
namespace {

/// The container's own loopback, which the worker relays to the hub.
int listen_on_loopback(int port) {
  const int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      ::listen(listener, SOMAXCONN) == 0)
    return listener;
  ::close(listener);
  return -1;
}

bool greet(int worker, int port) {
  const int files[]{::memfd_create("greeting", MFD_CLOEXEC), port != 0 ? listen_on_loopback(port) : -1};
  ::dprintf(files[0], "%u%c%u%c", ::getuid(), 0, ::getgid(), 0);
  for (char** variable = environ; *variable != nullptr; ++variable) ::dprintf(files[0], "%s%c", *variable, 0);
  const bool sent = send_descriptors(worker, files, files[1] < 0 ? 1 : 2);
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

void start_step(const int (&files)[most_passed_descriptors]) {
  std::string text(::lseek(files[0], 0, SEEK_END), '\0');
  if (::pread(files[0], text.data(), text.size(), 0) != std::ssize(text)) return;
  std::vector<char*> entries;
  for (std::size_t at = 0; at < text.size(); at += std::strlen(&text[at]) + 1) entries.push_back(&text[at]);
  const int variables_start = 2 + std::atoi(entries.at(1)) + 1;
  entries.insert(entries.begin() + variables_start - 1, nullptr);
  entries.push_back(nullptr);
  const std::string program = locate(entries[2], &entries[variables_start]);
  const pid_t keeper = fork_keeper({.program = program.c_str(),
                                    .arguments = &entries[2],
                                    .environment = &entries[variables_start],
                                    .directory = entries[0],
                                    .input = files[1],
                                    .output = files[2],
                                    .errors = files[3],
                                    .socket = files[4],
                                    .oom_score = "500"});
  const KeeperReport failure{KeeperReport::Kind::cannot_execute, errno};
  if (keeper < 0) ::send(files[4], &failure, sizeof failure, MSG_NOSIGNAL);
}

int serve(std::string_view path, int port) {
  // Its keepers are reaped by the kernel.
  std::signal(SIGCHLD, SIG_IGN);
  // The engine gives none, or the usual one, by its version.
  ::umask(022);
  const int worker = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (::connect(worker, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 || !greet(worker, port)) {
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
  return ::stat(folder, &top) == 0 && give_tree(folder, top.st_uid, top.st_gid) ? 0 : 1;
}

}  // namespace
}  // namespace harrier::executors

int main(int argc, char** argv) {
  const std::string_view command = argc > 1 ? argv[1] : "";
  if (command == "serve" && argc == 4) return harrier::executors::serve(argv[2], std::atoi(argv[3]));
  if (command == "give-back" && argc == 3) return harrier::executors::give_back(argv[2]);
  std::fputs("harrier-step is for Harrier's own use\n", stderr);
  return 2;
}
