#include "base/os/sockets.hpp"

#include <winsock2.h>
#include <ws2tcpip.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "base/os/windows/security.hpp"

namespace harrier {
namespace {

constexpr DWORD socket_flags = WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT;

}  // namespace

int open_socket(int family, int type, int protocol) {
  return static_cast<int>(::WSASocketW(family, type, protocol, nullptr, 0, socket_flags));
}

int duplicate_socket(int socket) {
  // Winsock opens the process that is to get the copy.
  const AsProcess as_process;
  WSAPROTOCOL_INFOW copy{};
  if (::WSADuplicateSocketW(socket, ::GetCurrentProcessId(), &copy) != 0) return -1;
  return static_cast<int>(
      ::WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &copy, 0, socket_flags));
}

// A child gets only the handles that are listed for it.
void keep_from_children(int /*socket*/) {}

void prepare_listener(int socket) {
  // SO_REUSEADDR would let any other program take the port.
  const BOOL on = TRUE;
  ::setsockopt(socket, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, reinterpret_cast<const char*>(&on), sizeof on);
}

void stop_sending(int socket) {
  ::shutdown(socket, SD_SEND);
}

std::vector<std::string> local_addresses() {
  boost::asio::io_context context;
  boost::system::error_code ignored;
  std::vector<std::string> addresses{"127.0.0.1", "::1"};
  // Windows answers its own name with the addresses of all its interfaces.
  for (const auto& found : boost::asio::ip::tcp::resolver(context).resolve(boost::asio::ip::host_name(), "", ignored)) {
    const std::string address = found.endpoint().address().to_string();
    addresses.push_back(address.substr(0, address.find('%')));
  }
  return addresses;
}

}  // namespace harrier
