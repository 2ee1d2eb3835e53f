#include "container/engine/http_parser.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <limits>

namespace harrier::container {
namespace http = boost::beast::http;

/// Not http::parser, which holds no field over 64 KiB: the logins that come with a build can be longer.
template <bool is_request>
class HttpParser<is_request>::Beast final : public http::basic_parser<is_request> {
 public:
  HttpHead head;
  std::string* body = nullptr;
  std::size_t longest_head = 0;
  std::size_t head_size = 0;
  bool wants_more = false;

 private:
  using Text = boost::beast::string_view;
  using Code = boost::beast::error_code;

  void on_request_impl(http::verb, Text method, Text target, int, Code&) override {
    head.method = std::string(method);
    head.target = std::string(target);
  }

  void on_response_impl(int status, Text, int, Code&) override { head.status = status; }

  void on_field_impl(http::field, Text name, Text value, Code&) override {
    // A trailer must not change what was decided on the head.
    if (!this->is_header_done()) head.fields[std::string(name)] = std::string(value);
  }

  void on_header_impl(Code& error) override {
    // Beast would take such a request to have no body, and its body for the next request.
    if (is_request && head.fields.contains("Transfer-Encoding") && !this->chunked())
      error = http::error::bad_transfer_encoding;
  }

  std::size_t on_body_impl(Text bytes, Code&) override {
    if (body != nullptr) body->append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Code& error) override { return on_body_impl(bytes, error); }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Code&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}
};

template <bool is_request>
HttpParser<is_request>::HttpParser(std::size_t longest_head) : beast_(std::make_unique<Beast>()) {
  beast_->longest_head = longest_head;
  beast_->header_limit(static_cast<std::uint32_t>(longest_head));
  beast_->body_limit(std::numeric_limits<std::uint64_t>::max());
}

template <bool is_request>
HttpParser<is_request>::~HttpParser() = default;

template <bool is_request>
std::size_t HttpParser<is_request>::take(std::string_view input, std::string* body) {
  const bool is_in_body = has_head();
  // Beast 1.81 asserts if it is offered a part of the shortest last chunk twice.
  constexpr std::string_view last_chunk = "0\r\n\r\n";
  if (input.empty() || is_done() || (is_in_body && beast_->wants_more && input.size() < last_chunk.size())) return 0;
  beast_->body = body;
  beast_->eager(is_in_body);
  boost::beast::error_code error;
  const std::size_t taken = beast_->put(boost::asio::const_buffer(input.data(), input.size()), error);
  beast_->wants_more = error == http::error::need_more;
  if (error && !beast_->wants_more) throw BadHttp(error.message());
  // Beast's own limit counts neither the fields that it took in earlier calls nor the lines around chunks.
  beast_->head_size = is_in_body ? 0 : beast_->head_size + taken;
  if (beast_->head_size + (beast_->wants_more ? input.size() - taken : 0) > beast_->longest_head)
    throw BadHttp("a head is longer than {} bytes", beast_->longest_head);
  return taken;
}

template <bool is_request>
void HttpParser<is_request>::limit_body(std::uint64_t bytes) {
  if (beast_->content_length().value_or(0) > bytes) throw BadHttp("the body is longer than {} bytes", bytes);
  beast_->body_limit(bytes);
}

template <bool is_request>
bool HttpParser<is_request>::has_head() const {
  return beast_->is_header_done();
}

template <bool is_request>
const HttpHead& HttpParser<is_request>::head() const {
  return beast_->head;
}

template <bool is_request>
bool HttpParser<is_request>::is_done() const {
  return beast_->is_done();
}

template <bool is_request>
bool HttpParser<is_request>::ends_with_connection() const {
  return beast_->need_eof();
}

template class HttpParser<true>;
template class HttpParser<false>;

}  // namespace harrier::container
