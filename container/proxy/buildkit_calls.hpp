#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "base/os/async_fd.hpp"

namespace harrier::container {

/// Adds the option `cgroup-parent` to each build that a client asks of the engine's BuildKit.
///
/// buildx, and so `docker build` and Compose, turn a POST to /grpc into a line of HTTP/2 that carries gRPC. No header
/// needs decoding: a call that starts a build is told by its message, which names a Dockerfile frontend. The option is
/// one more entry of that message's map, which protobuf lets stand anywhere. It goes in a frame of its own, so no frame
/// outgrows the agreed size. The client's count of its window is then off by those few bytes, which could matter only
/// if it filled the window, and the files of a build take another connection.
class BuildKitCalls {
 public:
  /// `head_size` is that of the request for the upgrade, if the bytes begin with one.
  explicit BuildKitCalls(std::string cgroup, std::size_t head_size = 0)
      : cgroup_(std::move(cgroup)), unread_(head_size + greeting_size) {}

  /// Takes the client's next bytes, however they are cut, and returns those for the engine.
  std::string pass(std::string_view bytes);
  /// As relay(), after the bytes that have been read already.
  Task<> pass_all(std::string first, AsyncFd* client, AsyncFd* engine);

 private:
  static constexpr std::size_t greeting_size = 24;

  std::string pass_frame(std::string_view frame);

  std::string cgroup_;
  std::string pending_;
  /// How much is still to pass unread.
  std::size_t unread_;
  /// The streams that have sent no data yet.
  std::set<std::uint32_t> new_streams_;
};

}  // namespace harrier::container
