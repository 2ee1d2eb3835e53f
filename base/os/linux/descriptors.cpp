#include "base/os/descriptors.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include <poll.h>
#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier {

std::size_t read_some(int fd, std::span<char> buffer) {
  for (;;) {
    const ssize_t got = ::read(fd, buffer.data(), buffer.size());
    if (got >= 0) return got;
    if (errno != EINTR) throw_errno("read a file");
  }
}

Fd copy_of_descriptor(int number) {
  return Fd(::fcntl(number, F_DUPFD_CLOEXEC, 0));
}

bool wait_for_input(int fd, Duration limit) {
  pollfd input{fd, POLLIN, 0};
  return ::poll(&input, 1, static_cast<int>(limit.count())) > 0;
}

void rewind_file(int fd) {
  ::lseek(fd, 0, SEEK_SET);
}

std::uint64_t size_of_file(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) throw_errno("examine a file");
  return status.st_size;
}

std::uint64_t number_of_file(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) throw_errno("examine a file");
  return status.st_ino;
}

Fd pin_folder(const fs::path& folder) {
  return Fd(::open(folder.c_str(), O_PATH | O_CLOEXEC));
}

Fd pin_folder_without_links(const fs::path& folder) {
  Fd reached = pin_folder("/");
  for (const fs::path& part : folder.relative_path()) {
    if (reached) reached = Fd(::openat(reached.get(), part.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }
  return reached;
}

fs::path path_through(const Fd& fd) {
  return path_through_number(fd.get());
}

fs::path path_through_number(int number) {
  return fmt::format("/proc/self/fd/{}", number);
}

void put_in_place_of(int number, const Fd& fd) {
  if (::dup2(fd.get(), number) < 0) throw_errno("replace a descriptor");
}

fs::path path_for_others(const fs::path& path) {
  return replace_all(path.string(), "/proc/self/", fmt::format("/proc/{}/", ::getpid()));
}

}  // namespace harrier
