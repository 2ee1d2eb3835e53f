#pragma once

#include "base/async/async.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace harrier::container {

/// Where the engine listens: on a Unix socket, or else on a TCP port.
struct EngineAddress {
  struct Tls {
    bool verifies = true;
    /// Each is empty if there is no such file.
    fs::path authority;
    fs::path certificate;
    fs::path key;
  };

  fs::path socket;
  std::string host;
  std::string port;
  std::optional<Tls> tls;

  /// A path, or tcp://HOST:PORT.
  std::string text() const { return socket.empty() ? "tcp://" + host + ':' + port : socket.string(); }
};

/// Reads a value of DOCKER_HOST. Throws EngineDown.
EngineAddress parse_engine_address(std::string_view text);

/// `host` if it is set, else DOCKER_HOST, else the client's context, else the first usual place of Docker's or Podman's
/// socket that exists. Throws EngineDown.
EngineAddress find_engine(const std::string& host, const StringMap& environment);

/// Always a local socket. For an engine on TCP, a task in `tunnels` carries the bytes, so whoever is handed the socket
/// needs no key. That task answers with status 502 if it cannot reach the engine.
Fd connect_to_engine(const EngineAddress& address, TaskGroup* tunnels);

}  // namespace harrier::container
