#pragma once

#include <memory>

#include "base/net/http.hpp"
#include "base/net/url.hpp"

namespace harrier {

/// A connection that someone else has made, through whatever TLS and proxy it takes. It never blocks.
class ByteStream {
 public:
  /// No bytes and no need to wait means that the connection has ended.
  struct Result {
    std::size_t count;
    bool must_wait;
  };

  virtual ~ByteStream() = default;
  /// The descriptor to wait on.
  virtual int socket() const = 0;
  virtual Result read(void* buffer, std::size_t size) = 0;
  virtual Result write(const void* bytes, std::size_t size) = 0;
};

/// Makes the client's handshake on `stream`.
Task<std::unique_ptr<WebSocketSender>> start_websocket(std::unique_ptr<ByteStream> stream, Url url,
                                                       HttpHeaders headers);

}  // namespace harrier
