#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/async/async.hpp"
#include "base/error.hpp"
#include "base/text/text.hpp"

// The client's side of HTTP, as an interface; base/net/curl_client.hpp has the real one.
namespace harrier {

using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

/// Bytes that are read as they are sent, and so need not be in memory.
struct BodySource {
  static BodySource of(std::string bytes) {
    const auto kept = std::make_shared<const std::string>(std::move(bytes));
    return {kept->size(), [kept](std::uint64_t offset, std::size_t count) { return kept->substr(offset, count); }};
  }

  std::string whole() const { return read(0, size); }
  BodySource part(std::uint64_t begin, std::uint64_t length) const {
    return {length,
            [all = read, begin](std::uint64_t offset, std::size_t count) { return all(begin + offset, count); }};
  }

  std::uint64_t size = 0;
  /// It may be asked for the same bytes again, and may throw.
  std::function<std::string(std::uint64_t offset, std::size_t count)> read;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string body;
  /// For the whole exchange; zero means none.
  Duration timeout = std::chrono::seconds(100);
  /// For a reply that has stopped arriving; zero means none.
  Duration stall_timeout{};
  /// A redirect to another host loses the Authorization header.
  bool follow_redirects = false;
  /// If set, gets the body of a 2xx reply piece by piece, instead of HttpResponse::body. It may throw.
  std::function<void(std::string_view)> on_body;
  /// It leaves the connections that are open to other requests.
  bool needs_new_connection = false;
  /// In place of `body`.
  std::optional<BodySource> long_body;
};

struct HttpResponse {
  int status = 0;
  IgnoreCaseMap<std::string> headers;
  std::string body;

  bool ok() const { return status / 100 == 2; }
  std::string header(std::string_view name) const { return value_or_empty(headers, name); }
};

/// No whole reply came.
class NetworkError : public Error {
 public:
  enum class Kind { unreachable, untrusted, timeout, broken };
  NetworkError(Kind cause, const std::string& message) : Error(message), kind(cause) {}
  Kind kind;
};

/// The sending half of a WebSocket.
class WebSocketSender {
 public:
  virtual ~WebSocketSender() = default;
  /// Throws NetworkError. It has no deadline of its own, and after a failure or cancellation the socket is useless.
  virtual Task<> send_text(std::string text) = 0;
  /// Answers pings and drops messages until the connection ends, which is no error. Run it beside send_text().
  virtual Task<> read_until_closed() = 0;
  /// Says goodbye with code 1000.
  virtual Task<> close() = 0;
};

class HttpClient {
 public:
  virtual ~HttpClient() = default;
  /// A reply of any status is a result; throws NetworkError when there is none.
  virtual Task<HttpResponse> send(HttpRequest request) = 0;
  /// `url` is ws:// or wss://. Throws NetworkError.
  virtual Task<std::unique_ptr<WebSocketSender>> open_websocket(std::string url, HttpHeaders headers) = 0;
  /// Whether a round trip to that server costs more than a connection's cryptography, by the calls so far.
  virtual bool is_distant(std::string_view /*url*/) const { return false; }
};

}  // namespace harrier
