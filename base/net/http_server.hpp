#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/async/async.hpp"
#include "base/crypto/certificate.hpp"
#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier {

struct RequestHead {
  std::string method;
  /// Both still percent-encoded; the query is without its "?".
  std::string path;
  std::string query;
  IgnoreCaseMap<std::string> headers;
  /// Nothing for a chunked body.
  std::optional<std::uint64_t> content_length;
};

struct Reply {
  int status = 200;
  IgnoreCaseMap<std::string> headers;
  std::string body;
};

/// Thrown by a handler to answer with this reply instead.
class Refusal : public Error {
 public:
  explicit Refusal(Reply reply) : Error(reply.body), reply_(std::move(reply)) {}
  /// A plain-text refusal.
  Refusal(int status, const std::string& message)
      : Refusal(Reply{.status = status, .headers = {{"Content-Type", "text/plain"}}, .body = message + '\n'}) {}
  const Reply& reply() const { return reply_; }

 private:
  Reply reply_;
};

/// One request and its answer. Every read and write has a deadline. When the connection fails they throw something
/// that is no Error, which a handler lets pass.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const RequestHead& request() const = 0;
  /// The next piece of the request's body, valid until the next call; empty at its end.
  virtual Task<std::string_view> read_piece() = 0;
  /// The whole body. Refuses with 413 one that is longer than `limit`.
  virtual Task<std::string> read_body(std::size_t limit) = 0;
  /// Ends when the client hangs up. A long poll races its wait against this, once it has read the body.
  virtual Task<> client_gone() = 0;

  virtual Task<> reply(Reply reply) = 0;
  /// Starts a reply whose body follows through write(), and ends when the handler returns. Chunked if it has no length.
  virtual Task<> begin_reply(Reply head, std::optional<std::uint64_t> length) = 0;
  virtual Task<> write(std::string_view piece) = 0;

  /// Accepts a WebSocket, over TLS only, and passes on its messages until it closes or has been silent for `patience`.
  virtual Task<> read_websocket(std::size_t message_limit, std::chrono::seconds patience,
                                std::function<void(std::string_view)> on_message) = 0;
};

struct ListenAddress {
  /// An IP address.
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;

  /// Reads "ADDR:PORT", "[IPV6]:PORT", "localhost:PORT", ":PORT" or "PORT"; the last two mean loopback.
  /// Throws UsageError.
  static ListenAddress parse(std::string_view text);
  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
  /// As in a URL.
  std::string authority() const;
};

/// An HTTP/1.1 server with keep-alive.
class HttpServer {
 public:
  /// Answers through the exchange, or throws a Refusal. Any other Error becomes a 500.
  using Handler = std::function<Task<>(Exchange*)>;

  /// Listens at once, with TLS if there is a certificate. Throws Error if the address cannot be had.
  HttpServer(const Loop& loop, const ListenAddress& address, const std::optional<Certificate>& certificate,
             Handler handler);
  ~HttpServer();

  /// With the port that was chosen for port 0.
  const ListenAddress& address() const;
  /// Serves until it is cancelled; then it cancels its handlers and waits for them.
  Task<> serve();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace harrier
