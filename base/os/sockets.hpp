#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What libcurl and Asio leave to the system. A child process inherits none of these sockets.
namespace harrier {

/// These two give -1 on failure.
int open_socket(int family, int type, int protocol);
int duplicate_socket(int socket);
void keep_from_children(int socket);
/// Before it is bound: lets it take a port whose last server has just ended, and no other server take its own.
void prepare_listener(int socket);
/// The peer reads the end of the stream, and can still answer.
void stop_sending(int socket);

/// The IP addresses of this machine's interfaces.
std::vector<std::string> local_addresses();
/// Nothing if there is no such interface.
std::optional<int> interface_mtu(std::string_view name);

}  // namespace harrier
