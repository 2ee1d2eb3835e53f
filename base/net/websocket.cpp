#include "base/net/websocket.hpp"

#include <boost/asio/compose.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/os/sockets.hpp"

namespace harrier {
namespace asio = boost::asio;
namespace beast = boost::beast;
namespace {

using ErrorCode = boost::system::error_code;
/// Only waited on, so its protocol does not matter.
using Descriptor = asio::ip::tcp::socket;

/// A ByteStream in the shape that Beast expects.
class StreamAdapter {
 public:
  using executor_type = Loop;

  StreamAdapter(const Loop& loop, std::unique_ptr<ByteStream> stream)
      : stream_(std::move(stream)), descriptor_(loop, asio::ip::tcp::v4(), duplicate_socket(stream_->socket())) {}

  executor_type get_executor() { return descriptor_.get_executor(); }

  template <typename Buffers, typename Token>
  auto async_read_some(const Buffers& buffers, Token&& token) {
    asio::mutable_buffer first;
    for (auto it = asio::buffer_sequence_begin(buffers); it != asio::buffer_sequence_end(buffers); ++it) {
      if (first.size() == 0) first = *it;
    }
    return start(Operation{this, first, true}, std::forward<Token>(token));
  }

  template <typename Buffers, typename Token>
  auto async_write_some(const Buffers& buffers, Token&& token) {
    // One piece, so that a frame's header does not travel in a packet of its own.
    outgoing_.resize(std::min<std::size_t>(asio::buffer_size(buffers), 16 << 10));
    asio::buffer_copy(asio::buffer(outgoing_), buffers);
    return start(Operation{this, asio::buffer(outgoing_), false}, std::forward<Token>(token));
  }

  void close() {
    ErrorCode ignored;
    descriptor_.cancel(ignored);
  }

 private:
  struct Operation {
    StreamAdapter* adapter;
    asio::mutable_buffer buffer;
    bool reading;
    bool started = false;

    template <typename Self>
    void operator()(Self& self, ErrorCode error = {}) {
      if (!std::exchange(started, true)) return asio::post(adapter->get_executor(), std::move(self));
      if (!error && self.cancelled() != asio::cancellation_type::none) error = asio::error::operation_aborted;
      if (error || buffer.size() == 0) return self.complete(error, 0);
      ByteStream& stream = *adapter->stream_;
      const auto [count, must_wait] =
          reading ? stream.read(buffer.data(), buffer.size()) : stream.write(buffer.data(), buffer.size());
      if (!must_wait) return self.complete(count == 0 ? ErrorCode(asio::error::eof) : ErrorCode(), count);
      adapter->descriptor_.async_wait(reading ? Descriptor::wait_read : Descriptor::wait_write, std::move(self));
    }
  };

  template <typename Token>
  auto start(Operation operation, Token&& token) {
    return asio::async_compose<Token, void(ErrorCode, std::size_t)>(operation, token, descriptor_);
  }

  std::unique_ptr<ByteStream> stream_;
  Descriptor descriptor_;
  std::string outgoing_;
};

// Beast finds these two by argument-dependent lookup.
void beast_close_socket(StreamAdapter& adapter) {
  adapter.close();
}

template <typename Handler>
void async_teardown(beast::role_type, StreamAdapter& adapter, Handler&& handler) {
  asio::post(adapter.get_executor(), beast::bind_front_handler(std::forward<Handler>(handler), ErrorCode()));
}

class BeastSender final : public WebSocketSender {
 public:
  BeastSender(const Loop& loop, std::unique_ptr<ByteStream> stream) : socket_(loop, std::move(stream)) {
    // The official runner sends fragments of this size, so GitHub is known to take them.
    socket_.write_buffer_bytes(1024);
    socket_.read_message_max(1 << 20);
  }

  Task<> handshake(Url url, HttpHeaders headers) {
    host_ = url.authority();
    socket_.set_option(beast::websocket::stream_base::decorator([headers](beast::websocket::request_type& request) {
      for (const auto& [name, value] : headers) request.set(name, value);
    }));
    const std::string target = url.query.empty() ? url.path : url.path + '?' + url.query;
    ErrorCode error;
    co_await socket_.async_handshake(host_, target, asio::redirect_error(asio::use_awaitable, error));
    check(error);
  }

  Task<> send_text(std::string text) override {
    ErrorCode error;
    co_await socket_.async_write(asio::buffer(text), asio::redirect_error(asio::use_awaitable, error));
    check(error);
  }

  Task<> read_until_closed() override {
    beast::flat_buffer ignored;
    for (ErrorCode error; !error; ignored.clear()) {
      co_await socket_.async_read(ignored, asio::redirect_error(asio::use_awaitable, error));
    }
  }

  Task<> close() override {
    ErrorCode ignored;
    co_await socket_.async_close(beast::websocket::close_code::normal,
                                 asio::redirect_error(asio::use_awaitable, ignored));
  }

 private:
  void check(ErrorCode error) const {
    if (!error) return;
    throw NetworkError(NetworkError::Kind::broken,
                       fmt::format("the WebSocket to {} failed ({})", host_, error.message()));
  }

  std::string host_;
  beast::websocket::stream<StreamAdapter, false> socket_;
};

}  // namespace

Task<std::unique_ptr<WebSocketSender>> start_websocket(std::unique_ptr<ByteStream> stream, Url url,
                                                       HttpHeaders headers) {
  const Loop loop = co_await current_loop;
  auto sender = std::make_unique<BeastSender>(loop, std::move(stream));
  co_await sender->handshake(std::move(url), std::move(headers));
  co_return sender;
}

}  // namespace harrier
