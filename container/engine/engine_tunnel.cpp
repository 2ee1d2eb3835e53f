#include "container/engine/engine_tunnel.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/host_name_verification.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "base/error.hpp"
#include "base/os/async_fd.hpp"
#include "base/os/sockets.hpp"
#include "base/text/json.hpp"

namespace harrier::container {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using SystemCode = boost::system::error_code;

constexpr Duration dial_limit = std::chrono::seconds(15);
constexpr std::size_t tunnel_piece_size = 64 << 10;

void throw_if_set(const SystemCode& code, std::string_view what) {
  if (code) throw Error("{}: {}", what, code.message());
}

asio::ssl::context tls_context_for(const EngineAddress::Tls& tls) {
  asio::ssl::context context(asio::ssl::context::tls_client);
  SystemCode code;
  context.set_verify_mode(tls.verifies ? asio::ssl::verify_peer : asio::ssl::verify_none);
  if (tls.verifies && tls.authority.empty()) context.set_default_verify_paths(code);
  if (tls.verifies && !tls.authority.empty()) context.load_verify_file(tls.authority.string(), code);
  throw_if_set(code, tls.authority.string());
  if (tls.certificate.empty() || tls.key.empty()) return context;
  // Or OpenSSL would ask the terminal.
  context.set_password_callback([](std::size_t, asio::ssl::context::password_purpose) { return std::string(); });
  context.use_certificate_chain_file(tls.certificate.string(), code);
  throw_if_set(code, tls.certificate.string());
  context.use_private_key_file(tls.key.string(), asio::ssl::context::pem, code);
  throw_if_set(code, tls.key.string());
  return context;
}

class Tunnel {
 public:
  Tunnel(const Loop& loop, Fd local, EngineAddress address)
      : loop_(loop), local_(loop, std::move(local)), address_(std::move(address)), socket_(loop) {}

  Task<> run() {
    std::string failure;
    try {
      const bool is_connected = co_await with_timeout(dial(), dial_limit);
      if (!is_connected) throw Error("it does not answer");
      TaskGroup requests(loop_);
      requests.spawn(carry_requests());
      co_await requests.run(carry_replies());
    } catch (const Error& error) {
      failure = error.what();
    }
    if (!failure.empty() && !has_replied_) co_await report(failure);
  }

 private:
  Task<> dial() {
    const std::string host = replace_all(replace_all(address_.host, "[", ""), "]", "");
    SystemCode code;
    auto noting = asio::redirect_error(asio::use_awaitable, code);
    Tcp::resolver resolver(loop_);
    const Tcp::resolver::results_type places = co_await resolver.async_resolve(host, address_.port, noting);
    for (const Tcp::endpoint place : places) {
      socket_.close(code);
      socket_.open(place.protocol(), code);
      if (code) continue;
      keep_from_children(socket_.native_handle());
      co_await socket_.async_connect(place, noting);
      if (!code) break;
    }
    throw_if_set(code, "no connection");
    socket_.set_option(Tcp::no_delay(true), code);
    socket_.set_option(Tcp::socket::keep_alive(true), code);
    if (!address_.tls) co_return;
    asio::ssl::stream<Tcp::socket&>& tls = tls_.emplace(socket_, context_.emplace(tls_context_for(*address_.tls)));
    if (address_.tls->verifies) tls.set_verify_callback(asio::ssl::host_name_verification(host));
    asio::ip::make_address(host, code);
    if (code) SSL_set_tlsext_host_name(tls.native_handle(), host.c_str());
    co_await tls.async_handshake(asio::ssl::stream_base::client, noting);
    throw_if_set(code, "TLS fails");
  }

  Task<> carry_requests() {
    std::string piece(tunnel_piece_size, '\0');
    SystemCode code;
    auto noting = asio::redirect_error(asio::use_awaitable, code);
    while (!code) {
      const std::size_t size = co_await local_.read(piece);
      if (size == 0) break;
      const asio::const_buffer bytes(piece.data(), size);
      Task<std::size_t> writing =
          tls_ ? asio::async_write(*tls_, bytes, noting) : asio::async_write(socket_, bytes, noting);
      co_await std::move(writing);
    }
    // Asio's TLS cannot close one direction alone. The engine takes this for the end of a container's input too.
    socket_.shutdown(Tcp::socket::shutdown_send, code);
  }

  Task<> carry_replies() {
    std::string piece(tunnel_piece_size, '\0');
    SystemCode code;
    auto noting = asio::redirect_error(asio::use_awaitable, code);
    for (;;) {
      const asio::mutable_buffer room(piece.data(), piece.size());
      Task<std::size_t> reading = tls_ ? tls_->async_read_some(room, noting) : socket_.async_read_some(room, noting);
      const std::size_t size = co_await std::move(reading);
      // With TLS 1.3, this is where a client learns that its certificate is refused.
      throw_if_set(code, "the connection ends");
      has_replied_ = true;
      std::string bytes = piece.substr(0, size);
      co_await local_.write(std::move(bytes));
    }
  }

  Task<> report(std::string failure) {
    const std::string message = fmt::format(
        "The Docker engine at {} cannot be used ({}). Check DOCKER_HOST, DOCKER_TLS_VERIFY and DOCKER_CERT_PATH.",
        address_.text(), failure);
    const std::string body = dump_json({{"message", message}});
    std::string reply = fmt::format(
        "HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: "
        "{}\r\n\r\n{}",
        body.size(), body);
    try {
      co_await local_.write(std::move(reply));
    } catch (const Error&) {
      // Nobody waits for it any more.
    }
  }

  Loop loop_;
  AsyncFd local_;
  EngineAddress address_;
  Tcp::socket socket_;
  std::optional<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<Tcp::socket&>> tls_;
  bool has_replied_ = false;
};

}  // namespace

Task<> tunnel_to_engine(Fd local, EngineAddress address) {
  const Loop loop = co_await current_loop;
  Tunnel tunnel(loop, std::move(local), std::move(address));
  co_await tunnel.run();
}

}  // namespace harrier::container
