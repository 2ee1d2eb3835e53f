#pragma once

#include <compare>
#include <set>
#include <string>

#include "base/os/async_fd.hpp"

// TCP and UDP sockets by address. What can fail throws Error.
namespace harrier {

struct Endpoint {
  /// IPv4 or IPv6, in numbers.
  std::string address;
  std::uint16_t port = 0;
  bool is_udp = false;

  auto operator<=>(const Endpoint&) const = default;
};

/// Binds, and for TCP listens. An IPv6 address takes no IPv4.
Fd listen_on(const Endpoint& endpoint);
Task<AsyncFd> connect_to(Endpoint endpoint);
/// This machine's end of a socket.
Endpoint own_endpoint(int socket);
/// The servers of this thread's network. UDP ports in the range that clients get are left out.
std::set<Endpoint> listening_endpoints();

struct Datagram {
  std::string bytes;
  Endpoint peer;
};

Task<Datagram> receive_datagram(AsyncFd* socket);
/// One that cannot be sent at once is dropped.
void send_datagram(int socket, const Datagram& datagram);

}  // namespace harrier
