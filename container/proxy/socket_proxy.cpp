// A connection carries one request. So whatever needs no change passes as bytes in both directions, be it a build's
// context, a container's streams or BuildKit's HTTP/2, and no second request can slip by behind it.
#include "container/proxy/socket_proxy.hpp"

#include "base/os/local_socket.hpp"
#include "base/os/sockets.hpp"
#include "base/text/json.hpp"
#include "container/proxy/buildkit_calls.hpp"
#include "container/proxy/routes.hpp"

namespace harrier::container {
namespace {

constexpr std::size_t longest_request_head = 1 << 20;
constexpr std::size_t longest_read_body = 16 << 20;
/// How a client begins that speaks gRPC to BuildKit with no upgrade.
constexpr std::string_view http2_preface = "PRI * HTTP/2.0";

std::string reply_head(int status) {
  return fmt::format("HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: application/json\r\n", status,
                     status < 400 ? "OK" : "Error");
}

class ProxyConnection {
 public:
  ProxyConnection(const Loop& loop, Fd client, JobEngine* engine, Routes* routes)
      : loop_(loop), client_(loop, std::move(client)), engine_(*engine), routes_(*routes) {}

  Task<> run() {
    std::optional<ApiAnswer> refusal;
    try {
      co_await serve();
    } catch (const EngineRefusal& error) {
      refusal = refusal_of(error.status, routes_.shown(error.what()));
    } catch (const EngineDown& error) {
      refusal = refusal_of(502, fmt::format("Harrier: {}", error.what()));
    } catch (const std::exception& error) {
      if (is_cancellation(std::current_exception())) throw;
      refusal = refusal_of(403, fmt::format("Harrier: {}", error.what()));
    }
    try {
      if (refusal && !has_replied_) co_await send(std::move(*refusal));
    } catch (const Error&) {
      // The client has gone.
    }
  }

 private:
  static ApiAnswer refusal_of(int status, const std::string& message) {
    return {status, dump_json({{"message", message}})};
  }

  Task<> serve() {
    while (pending_.size() < http2_preface.size() && http2_preface.starts_with(pending_)) co_await read_more();
    if (pending_.starts_with(http2_preface)) {
      co_await engine_.connect();
      expect_buildkit(0);
      co_await pass_bytes();
      co_return;
    }
    std::string text;
    while (!parser_.has_head()) co_await take(&text, nullptr);
    ApiCall call(parser_.head(), text);
    co_await engine_.connect();
    const Routes::Way way = routes_.way_of(call);
    if (way == Routes::Way::answered) {
      std::string body = co_await read_body(&call);
      ApiAnswer answer = co_await routes_.answer(std::move(call), std::move(body));
      co_await send(std::move(answer));
      co_return;
    }
    co_await routes_.translate(&call);
    if (way == Routes::Way::by_lines) {
      co_await race(pass_lines(&call), wait_for_hang_up());
      co_return;
    }
    if (call.is("POST grpc") && parser_.is_done()) expect_buildkit(call.last_head().size());
    pending_.insert(0, call.last_head());
    co_await pass_bytes();
  }

  void expect_buildkit(std::size_t head_size) {
    if (!engine_.builds.cgroup.empty()) buildkit_.emplace(engine_.builds.cgroup, head_size);
  }

  Task<> read_more() {
    std::string piece(64 << 10, '\0');
    const std::size_t size = co_await client_.read(piece);
    if (size == 0) throw Error("the request is cut short");
    pending_.append(piece, 0, size);
  }

  /// Gives the parser the next bytes. They are added to `*text` as they came, and to `*body` if they are of the body.
  Task<> take(std::string* text, std::string* body) {
    for (;;) {
      if (const std::size_t count = parser_.take(pending_, body); count != 0) {
        if (text != nullptr) text->append(pending_, 0, count);
        pending_.erase(0, count);
        co_return;
      }
      co_await read_more();
    }
  }

  Task<std::string> read_body(const ApiCall* call) {
    parser_.limit_body(longest_read_body);
    if (!call->field("Expect").empty()) co_await client_.write("HTTP/1.1 100 Continue\r\n\r\n");
    std::string body;
    while (!parser_.is_done()) co_await take(nullptr, &body);
    co_return body;
  }

  Task<> pass_bytes() {
    AsyncFd upstream(loop_, engine_.host().connect());
    has_replied_ = true;
    TaskGroup requests(loop_);
    requests.spawn(buildkit_ ? buildkit_->pass_all(pending_, &client_, &upstream) : pass_request(&upstream));
    co_await requests.run(relay(&upstream, &client_));
  }

  Task<> pass_request(AsyncFd* upstream) {
    try {
      co_await upstream->write(std::move(pending_));
    } catch (const Error&) {
      // The engine's reply, if it gave one, says what was wrong.
    }
    co_await relay(&client_, upstream);
  }

  Task<> pass_lines(const ApiCall* call) {
    EngineRequest request{.method = call->method(), .path = call->target()};
    const std::unique_ptr<EngineReply> reply = co_await engine_.engine().open(std::move(request));
    has_replied_ = true;
    co_await client_.write(reply_head(reply->status()) + "Transfer-Encoding: chunked\r\n\r\n");
    for (;;) {
      std::string line = co_await reply->read_line();
      if (line.empty()) break;
      const std::string shown = co_await routes_.show_line(call, std::move(line));
      if (!shown.empty()) co_await client_.write(fmt::format("{:x}\r\n{}\n\r\n", shown.size() + 1, shown));
    }
    co_await client_.write("0\r\n\r\n");
  }

  Task<> wait_for_hang_up() {
    std::string piece(4 << 10, '\0');
    for (std::size_t size = 1; size != 0;) size = co_await client_.read(piece);
  }

  Task<> send(ApiAnswer answer) {
    has_replied_ = true;
    const bool is_head = parser_.has_head() && parser_.head().method == "HEAD";
    std::string text = fmt::format("{}Content-Length: {}\r\n\r\n", reply_head(answer.status), answer.body.size());
    if (!is_head) text += answer.body;
    co_await client_.write(std::move(text));
    if (parser_.is_done()) co_return;
    // A client that is cut off in mid-request reports that, and not the answer.
    stop_sending(client_.get());
    co_await with_timeout(wait_for_hang_up(), std::chrono::seconds(2));
  }

  Loop loop_;
  AsyncFd client_;
  JobEngine& engine_;
  Routes& routes_;
  RequestParser parser_{longest_request_head};
  std::string pending_;
  /// Absent unless the connection is to BuildKit, and the job has limits.
  std::optional<BuildKitCalls> buildkit_;
  bool has_replied_ = false;
};

Task<> serve_client(Fd client, JobEngine* engine, Routes* routes) {
  const Loop loop = co_await current_loop;
  ProxyConnection connection(loop, std::move(client), engine, routes);
  co_await connection.run();
}

Task<> accept_docker_clients(AsyncFd* listener, TaskGroup* clients, JobEngine* engine, Routes* routes) {
  for (;;) {
    Fd client = co_await accept_connection(listener);
    clients->spawn_isolated("the Docker socket's proxy", serve_client(std::move(client), engine, routes));
  }
}

}  // namespace

Task<> serve_socket_proxy(Fd listening, JobEngine* engine, std::vector<fs::path> own_folders) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, std::move(listening));
  Routes routes(engine, std::move(own_folders));
  TaskGroup clients(loop);
  co_await clients.run(accept_docker_clients(&listener, &clients, engine, &routes));
}

}  // namespace harrier::container
