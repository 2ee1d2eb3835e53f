#include "base/os/ports.hpp"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <boost/asio/ip/udp.hpp>
#include <charconv>

#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier {
namespace {

/// It serves for TCP too, as a holder of a `sockaddr`.
using SocketAddress = boost::asio::ip::udp::endpoint;

SocketAddress address_of(const Endpoint& endpoint) {
  boost::system::error_code error;
  const auto address = boost::asio::ip::make_address(endpoint.address, error);
  if (error) throw Error("'{}' is no IP address", endpoint.address);
  return {address, endpoint.port};
}

Fd socket_for(const Endpoint& endpoint) {
  Fd socket(::socket(address_of(endpoint).protocol().family(),
                     (endpoint.is_udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) throw_errno("create a socket");
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
  if (endpoint.is_udp) return socket;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return socket;
}

std::uint32_t from_hex(std::string_view digits) {
  std::uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return number;
}

/// The kernel prints each 32 bits of an address as a number of this machine.
std::string address_in_table(std::string_view digits) {
  SocketAddress address(digits.size() == 8 ? boost::asio::ip::udp::v4() : boost::asio::ip::udp::v6(), 0);
  std::uint32_t* words = digits.size() == 8 ? &reinterpret_cast<sockaddr_in*>(address.data())->sin_addr.s_addr
                                            : reinterpret_cast<sockaddr_in6*>(address.data())->sin6_addr.s6_addr32;
  for (std::size_t at = 0; at < 4 && at * 8 < digits.size(); ++at) words[at] = from_hex(digits.substr(at * 8, 8));
  const std::string text = address.address().to_string();
  return text.starts_with("::ffff:") ? text.substr(std::string_view("::ffff:").size()) : text;
}

}  // namespace

Fd listen_on(const Endpoint& endpoint) {
  Fd socket = socket_for(endpoint);
  const SocketAddress address = address_of(endpoint);
  if (::bind(socket.get(), address.data(), address.size()) != 0 ||
      (!endpoint.is_udp && ::listen(socket.get(), SOMAXCONN) != 0))
    throw_errno(fmt::format("listen on port {}", endpoint.port));
  return socket;
}

Task<AsyncFd> connect_to(Endpoint endpoint) {
  const Loop loop = co_await current_loop;
  AsyncFd socket(loop, socket_for(endpoint));
  const SocketAddress address = address_of(endpoint);
  while (::connect(socket.get(), address.data(), address.size()) != 0 && errno != EISCONN) {
    if (errno != EINPROGRESS && errno != EALREADY) throw_errno(fmt::format("connect to port {}", endpoint.port));
    co_await socket.writable();
  }
  co_return socket;
}

Endpoint own_endpoint(int socket) {
  SocketAddress address;
  auto size = static_cast<socklen_t>(address.capacity());
  if (::getsockname(socket, address.data(), &size) != 0) throw_errno("learn a socket's address");
  return {address.address().to_string(), address.port()};
}

std::set<Endpoint> listening_endpoints() {
  const std::vector<std::string> range = split_list(read_attribute("/proc/sys/net/ipv4/ip_local_port_range"), " \t");
  const std::int64_t first_of_clients = range.empty() ? 32768 : parse_integer(range[0]).value_or(0);
  std::set<Endpoint> endpoints;
  for (const std::string_view table : {"tcp", "tcp6", "udp", "udp6"}) {
    const bool is_udp = table.starts_with("udp");
    for (const std::string& line : split_list(read_attribute(fs::path("/proc/thread-self/net") / table), "\n")) {
      // NUMBER: ADDRESS:PORT PEER:PORT STATE
      const std::vector<std::string> fields = split_list(line, " :");
      if (fields.size() < 6 || fields[5] != (is_udp ? "07" : "0A")) continue;
      const auto port = static_cast<std::uint16_t>(from_hex(fields[2]));
      if (!is_udp || port < first_of_clients) endpoints.insert({address_in_table(fields[1]), port, is_udp});
    }
  }
  return endpoints;
}

Task<Datagram> receive_datagram(AsyncFd* socket) {
  std::string bytes(64 << 10, '\0');
  for (;;) {
    co_await socket->readable();
    SocketAddress peer;
    auto size = static_cast<socklen_t>(peer.capacity());
    const ssize_t got = ::recvfrom(socket->get(), bytes.data(), bytes.size(), 0, peer.data(), &size);
    if (got < 0) continue;
    Datagram datagram{bytes.substr(0, got), {peer.address().to_string(), peer.port(), true}};
    co_return datagram;
  }
}

void send_datagram(int socket, const Datagram& datagram) {
  const SocketAddress peer = address_of(datagram.peer);
  ::sendto(socket, datagram.bytes.data(), datagram.bytes.size(), MSG_DONTWAIT, peer.data(), peer.size());
}

}  // namespace harrier
