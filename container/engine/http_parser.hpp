#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/text/text.hpp"

// Beast's parser behind a plain header. It does no I/O.
namespace harrier::container {

/// The bytes are no HTTP/1.1, or pass a limit.
class BadHttp : public Error {
 public:
  using Error::Error;
};

struct HttpHead {
  /// Of a request.
  std::string method;
  std::string target;
  /// Of a reply.
  int status = 0;
  /// Of two with one name, the last.
  IgnoreCaseMap<std::string> fields;
};

/// Reads one message. Its calls throw BadHttp.
template <bool is_request>
class HttpParser {
 public:
  /// The limit is also that of a chunk's size line, and of the trailer.
  explicit HttpParser(std::size_t longest_head);
  ~HttpParser();

  /// Returns how many bytes it took, and adds those of the body to `*body`, if that is given. The rest must be offered
  /// again; if it took none, with more. It stops at the end of the head, and at the end of the message.
  std::size_t take(std::string_view input, std::string* body = nullptr);
  /// Call it once the head is there. A longer body is refused as soon as its length is announced.
  void limit_body(std::uint64_t bytes);

  bool has_head() const;
  const HttpHead& head() const;
  bool is_done() const;
  /// Whether the body lasts until the connection closes.
  bool ends_with_connection() const;

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
};

using RequestParser = HttpParser<true>;
using ReplyParser = HttpParser<false>;

}  // namespace harrier::container
