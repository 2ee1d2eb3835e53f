#include "base/os/local_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.hpp"

namespace harrier {
namespace {

// Reaches the socket through a descriptor of its folder, which makes the address short.
int call_with_address(int (*call)(int, const sockaddr*, socklen_t), const Fd& socket, const fs::path& path) {
  const Fd folder(::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return -1;
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}", folder.get(),
                   path.filename().string());
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

Fd make_socket() {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) throw_errno("create a socket");
  return socket;
}

}  // namespace

Fd listen_locally(const fs::path& path) {
  Fd socket = make_socket();
  ::unlink(path.c_str());
  if (call_with_address(::bind, socket, path) != 0 || ::chmod(path.c_str(), 0600) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno("listen on " + path.string());
  }
  return socket;
}

Fd connect_locally(const fs::path& path) {
  Fd socket = make_socket();
  if (call_with_address(::connect, socket, path) == 0) return socket;
  if (errno == EACCES) throw Error("cannot connect to {}: permission denied; run this with sudo", path.string());
  if (errno != ENOENT && errno != ECONNREFUSED) throw_errno("connect to " + path.string());
  return {};
}

Task<Fd> accept_connection(AsyncFd* listener) {
  for (;;) {
    co_await listener->readable();
    Fd connection(::accept4(listener->get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (connection) co_return connection;
    // Out of descriptors, the listener stays readable: do not spin.
    if (errno == EMFILE || errno == ENFILE) co_await sleep_for(std::chrono::seconds(1));
  }
}

std::pair<Fd, Fd> make_socket_pair(bool keep_bounds) {
  int ends[2];
  if (::socketpair(AF_UNIX, (keep_bounds ? SOCK_SEQPACKET : SOCK_STREAM) | SOCK_CLOEXEC, 0, ends) != 0)
    throw_errno("create a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace harrier
