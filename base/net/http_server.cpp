#include "base/net/http_server.hpp"

#include <fmt/chrono.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/websocket/ssl.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "base/log.hpp"
#include "base/os/sockets.hpp"

namespace harrier {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using Tcp = asio::ip::tcp;
using TlsStream = asio::ssl::stream<Tcp::socket&>;
using ErrorCode = boost::system::error_code;

constexpr std::chrono::seconds io_limit{120};
/// Longer than libcurl, .NET and Node keep an idle connection, so that they close it first.
constexpr std::chrono::seconds idle_limit{300};
constexpr std::chrono::seconds linger_limit{2};
constexpr std::size_t max_connections = 16384;
constexpr std::size_t max_head_bytes = 32 << 10;
constexpr std::size_t piece_bytes = 17 << 10;

/// One client. It is the Exchange of each of its requests in turn.
class Connection : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, asio::ssl::context* tls) : socket_(std::move(socket)), timer_(socket_.get_executor()) {
    if (tls != nullptr) tls_.emplace(socket_, *tls);
  }

  Task<> serve(const HttpServer::Handler* handler) {
    watch_deadline();
    if (tls_) {
      const Deadline deadline(this, io_limit);
      co_await tls_->async_handshake(asio::ssl::stream_base::server, asio::use_awaitable);
    }
    while (keep_alive_) co_await answer_one(handler);
    if (!upgraded_ && !parser_->is_done()) co_await linger();
  }

  const RequestHead& request() const override { return request_; }

  Task<std::string_view> read_piece() override {
    if (std::exchange(owes_continue_, false)) co_await send("HTTP/1.1 100 Continue\r\n\r\n");
    piece_.resize(piece_bytes);
    while (!parser_->is_done()) {
      auto& body = parser_->get().body();
      body.data = piece_.data();
      body.size = piece_.size();
      const bool wants_more = parse();
      if (body.size != piece_.size()) co_return std::string_view(piece_.data(), piece_.size() - body.size);
      if (wants_more) co_await receive(SteadyClock::now() + io_limit);
    }
    co_return std::string_view();
  }

  Task<std::string> read_body(std::size_t limit) override {
    std::string body;
    body.reserve(std::min<std::uint64_t>({request_.content_length.value_or(0), limit, 4 << 20}));
    while (request_.content_length.value_or(body.size()) <= limit) {
      const std::string_view piece = co_await read_piece();
      if (piece.empty()) co_return body;
      body += piece;
    }
    throw Refusal(413, fmt::format("The request's body is longer than {} bytes.", limit));
  }

  Task<> client_gone() override {
    // A client that waits for its answer sends nothing but its goodbye.
    co_await socket_.async_wait(Tcp::socket::wait_read, asio::use_awaitable);
    keep_alive_ = false;
  }

  Task<> reply(Reply reply) override {
    std::string bytes = start_reply(reply, reply.body.size());
    if (has_body_) bytes += reply.body;
    owed_bytes_ = 0;
    co_await send(bytes);
  }

  Task<> begin_reply(Reply head, std::optional<std::uint64_t> length) override {
    const std::string bytes = start_reply(head, length);
    co_await send(bytes);
  }

  Task<> write(std::string_view piece) override {
    if (piece.empty() || !has_body_) co_return;
    if (chunked_) {
      const std::string chunk = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
      co_await send(chunk);
    } else {
      owed_bytes_ -= piece.size();
      co_await send(piece);
    }
  }

  Task<> read_websocket(std::size_t message_limit, std::chrono::seconds patience,
                        std::function<void(std::string_view)> on_message) override {
    if (!tls_ || !beast::websocket::is_upgrade(parser_->get())) throw Refusal(426, "Expected a WebSocket over TLS.");
    replied_ = upgraded_ = true;
    keep_alive_ = false;
    beast::websocket::stream<TlsStream&, false> websocket(*tls_);
    websocket.read_message_max(message_limit);
    {
      const Deadline deadline(this, io_limit);
      co_await websocket.async_accept(parser_->get(), asio::use_awaitable);
    }
    while (true) {
      const Deadline deadline(this, patience);
      input_.clear();
      co_await websocket.async_read(input_, asio::use_awaitable);
      on_message(std::string_view(static_cast<const char*>(input_.data().data()), input_.size()));
    }
  }

 private:
  /// Closes the connection if its scope lasts too long.
  class Deadline {
   public:
    Deadline(Connection* owner, SteadyClock::duration limit) : owner_(owner) {
      owner_->deadline_ = SteadyClock::now() + limit;
      if (owner_->deadline_ < owner_->timer_.expiry()) owner_->watch_deadline();
    }
    Deadline(const Deadline&) = delete;
    ~Deadline() { owner_->deadline_ = SteadyClock::time_point::max(); }

   private:
    Connection* owner_;
  };

  // The timer is set again only when it fires, not at each of the many reads of a large body.
  void watch_deadline() {
    timer_.expires_at(deadline_);
    timer_.async_wait([weak = weak_from_this()](ErrorCode error) {
      const std::shared_ptr<Connection> self = weak.lock();
      if (error || !self) return;
      if (SteadyClock::now() < self->deadline_) return self->watch_deadline();
      self->socket_.close(error);
    });
  }

  Task<> receive(SteadyClock::time_point until) {
    const Deadline deadline(this, until - SteadyClock::now());
    const asio::mutable_buffer room = input_.prepare(piece_bytes);
    Task<std::size_t> reading =
        tls_ ? tls_->async_read_some(room, asio::use_awaitable) : socket_.async_read_some(room, asio::use_awaitable);
    const std::size_t count = co_await std::move(reading);
    input_.commit(count);
  }

  Task<> send(std::string_view bytes) {
    while (!bytes.empty()) {
      const Deadline deadline(this, io_limit);
      const asio::const_buffer rest(bytes.data(), bytes.size());
      Task<std::size_t> writing = tls_ ? tls_->async_write_some(rest, asio::use_awaitable)
                                       : socket_.async_write_some(rest, asio::use_awaitable);
      const std::size_t count = co_await std::move(writing);
      bytes.remove_prefix(count);
    }
  }

  /// Gives the parser what has arrived; true if it needs more.
  bool parse() {
    if (input_.size() == 0) return true;
    ErrorCode error;
    input_.consume(parser_->put(input_.data(), error));
    const bool wants_more = error == http::error::need_more;
    if (error == http::error::header_limit || (wants_more && input_.size() > max_head_bytes)) {
      throw Refusal(431, "The request's headers are too long.");
    }
    if (error && !wants_more && error != http::error::need_buffer) throw Refusal(400, "The request is not HTTP/1.1.");
    return wants_more;
  }

  Task<> read_head() {
    request_ = {};
    replied_ = chunked_ = keep_alive_ = owes_continue_ = false;
    owed_bytes_ = 0;
    parser_.emplace();
    parser_->header_limit(max_head_bytes);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    const auto until = SteadyClock::now() + idle_limit;
    while (!parser_->is_header_done()) {
      if (parse()) co_await receive(until);
    }
    const auto& message = parser_->get();
    const std::string target(message.target());
    const auto parts = split_once(target, "?");
    request_.method = std::string(message.method_string());
    request_.path = parts ? parts->first : target;
    if (parts) request_.query = parts->second;
    for (const auto& field : message) request_.headers[std::string(field.name_string())] = std::string(field.value());
    if (!parser_->chunked()) request_.content_length = parser_->content_length().value_or(0);
    keep_alive_ = message.keep_alive() && message.version() == 11;
    owes_continue_ = !parser_->is_done() && iequals(value_or_empty(request_.headers, "Expect"), "100-continue");
  }

  Task<> answer_one(const HttpServer::Handler* handler) {
    std::optional<Reply> refusal;
    try {
      co_await read_head();
      co_await (*handler)(this);
    } catch (const Refusal& thrown) {
      refusal = thrown.reply();
    } catch (const boost::system::system_error&) {
      throw;
    } catch (const std::exception& failure) {
      log_warning("cannot answer {} {}: {}", request_.method, request_.path, failure.what());
      refusal = Refusal(500, failure.what()).reply();
    }
    if (refusal && !replied_) {
      co_await reply(std::move(*refusal));
    } else if (refusal || !replied_ || owed_bytes_ != 0) {
      // Only a broken connection tells the client that the reply is not whole.
      keep_alive_ = false;
    } else if (chunked_) {
      co_await send("0\r\n\r\n");
    }
  }

  std::string start_reply(const Reply& head, std::optional<std::uint64_t> length) {
    replied_ = true;
    keep_alive_ = keep_alive_ && parser_->is_done();
    const bool is_empty = head.status == 204 || head.status == 304;
    has_body_ = !is_empty && request_.method != "HEAD";
    chunked_ = has_body_ && !length;
    owed_bytes_ = has_body_ ? length.value_or(0) : 0;

    const std::string reason(http::obsolete_reason(static_cast<http::status>(head.status)));
    std::string bytes = fmt::format("HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %H:%M:%S} GMT\r\n", head.status, reason,
                                    fmt::gmtime(std::time(nullptr)));
    for (const auto& [name, value] : head.headers) {
      bytes += fmt::format("{}: {}\r\n", name, value.substr(0, value.find_first_of("\r\n")));
    }
    if (length && !is_empty) bytes += fmt::format("Content-Length: {}\r\n", *length);
    if (chunked_) bytes += "Transfer-Encoding: chunked\r\n";
    if (!keep_alive_) bytes += "Connection: close\r\n";
    return bytes + "\r\n";
  }

  /// Closing with input unread would reset the connection, and with it the refusal that is on its way.
  Task<> linger() {
    const auto until = SteadyClock::now() + linger_limit;
    while (SteadyClock::now() < until) {
      input_.clear();
      co_await receive(until);
    }
  }

  Tcp::socket socket_;
  std::optional<TlsStream> tls_;
  asio::steady_timer timer_;
  SteadyClock::time_point deadline_ = SteadyClock::time_point::max();
  beast::flat_buffer input_;
  std::optional<http::request_parser<http::buffer_body>> parser_;
  RequestHead request_;
  std::string piece_;
  std::uint64_t owed_bytes_ = 0;
  bool keep_alive_ = true;
  bool owes_continue_ = false;
  bool replied_ = false;
  bool has_body_ = false;
  bool chunked_ = false;
  bool upgraded_ = false;
};

Task<> serve_client(std::shared_ptr<Connection> connection, const HttpServer::Handler* handler) {
  try {
    co_await connection->serve(handler);
  } catch (const boost::system::system_error& failure) {
    log_debug("a connection has ended: {}", failure.code().message());
  }
}

}  // namespace

ListenAddress ListenAddress::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? std::string_view() : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || iequals(host, "localhost")) host = "127.0.0.1";
  const auto port = parse_integer(text.substr(colon + 1));
  ErrorCode error;
  const asio::ip::address address = asio::ip::make_address(std::string(host), error);
  if (error || !port || *port < 0 || *port > 65535) {
    throw UsageError("cannot listen on '{}': write an IP address and a port, as in 127.0.0.1:8470", text);
  }
  return {.host = address.to_string(), .port = static_cast<std::uint16_t>(*port)};
}

std::string ListenAddress::authority() const {
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

struct HttpServer::State {
  Tcp::acceptor acceptor;
  ListenAddress address;
  Handler handler;
  std::optional<asio::ssl::context> tls;

  Task<> accept_all(TaskGroup* clients) {
    while (true) {
      ErrorCode error;
      Tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(asio::use_awaitable, error));
      if (error == asio::error::operation_aborted) throw_cancelled();
      if (error) {
        log_warning("cannot accept a connection on {}: {}", address.authority(), error.message());
        co_await sleep_for(std::chrono::seconds(1));
      } else if (clients->size() <= max_connections) {
        keep_from_children(socket.native_handle());
        socket.set_option(Tcp::no_delay(true), error);
        auto connection = std::make_shared<Connection>(std::move(socket), tls ? &*tls : nullptr);
        clients->spawn_isolated("a connection", serve_client(std::move(connection), &handler));
      }
    }
  }
};

HttpServer::HttpServer(const Loop& loop, const ListenAddress& address, const std::optional<Certificate>& certificate,
                       Handler handler)
    : state_(std::make_unique<State>(State{Tcp::acceptor(loop), address, std::move(handler)})) {
  try {
    if (certificate) {
      asio::ssl::context& tls = state_->tls.emplace(asio::ssl::context::tls_server);
      SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
      tls.use_certificate_chain(asio::buffer(certificate->certificate_pem));
      tls.use_private_key(asio::buffer(certificate->key_pem), asio::ssl::context::pem);
    }
    const Tcp::endpoint endpoint(asio::ip::make_address(address.host), address.port);
    Tcp::acceptor& acceptor = state_->acceptor;
    acceptor.open(endpoint.protocol());
    prepare_listener(static_cast<int>(acceptor.native_handle()));
    acceptor.bind(endpoint);
    acceptor.listen();
    state_->address.port = acceptor.local_endpoint().port();
  } catch (const boost::system::system_error& failure) {
    throw Error("cannot listen on {}: {}; choose another address or port", address.authority(),
                failure.code().message());
  }
}

HttpServer::~HttpServer() = default;

const ListenAddress& HttpServer::address() const {
  return state_->address;
}

Task<> HttpServer::serve() {
  TaskGroup clients(state_->acceptor.get_executor());
  Task<> accepting = state_->accept_all(&clients);
  co_await clients.run(std::move(accepting));
}

}  // namespace harrier
