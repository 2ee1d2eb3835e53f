#include "container/engine/socket_proxy.hpp"

#include "base/net/url.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/sockets.hpp"
#include "base/text/json.hpp"
#include "container/engine/http_parser.hpp"
#include "container/names.hpp"
#include "container/requests/create_request.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

constexpr std::size_t longest_request_head = 1 << 20;
constexpr std::size_t longest_create_request = 16 << 20;

struct ClientRequest : HttpHead {
  /// The head as it came.
  std::string text;

  std::string path() const { return target.substr(0, target.find('?')); }
  bool posts_to(std::string_view ending) const { return method == "POST" && path().ends_with(ending); }

  /// After these, the connection carries a container's streams and no more requests.
  bool takes_connection_over() const {
    return fields.contains("Upgrade") || posts_to("/attach") || (contains(path(), "/exec/") && posts_to("/start"));
  }
};

/// One client. Requests are read one by one; the engine's replies flow back unread.
class ProxyConnection {
 public:
  ProxyConnection(const Loop& loop, Fd client, JobEngine* engine, const std::vector<fs::path>* own_folders)
      : loop_(loop), client_(loop, std::move(client)), engine_(*engine), own_folders_(*own_folders) {}

  Task<> run() {
    std::string failure;
    try {
      co_await engine_.connect();
      upstream_.emplace(loop_, engine_.host().connect());
    } catch (const Error& error) {
      failure = error.what();
    }
    if (!failure.empty()) {
      co_await skip_head();
      co_await refuse(502, failure);
      co_return;
    }
    TaskGroup requests(loop_);
    requests.spawn(pass_requests());
    co_await requests.run(relay(&*upstream_, &client_));
  }

 private:
  /// The next bytes of a request, as they came. Those of its body are also added to `*body`, if that is given.
  Task<std::string> take(RequestParser* parser, std::string* body) {
    for (;;) {
      if (const std::size_t count = parser->take(pending_, body); count != 0) {
        std::string taken = pending_.substr(0, count);
        pending_.erase(0, count);
        co_return taken;
      }
      std::string piece(64 << 10, '\0');
      const std::size_t size = co_await client_.read(piece);
      if (size == 0) throw Error("the client hung up");
      pending_.append(piece, 0, size);
    }
  }

  Task<ClientRequest> read_head(RequestParser* parser) {
    std::string text;
    while (!parser->has_head()) {
      const std::string taken = co_await take(parser, nullptr);
      text += taken;
    }
    ClientRequest request{parser->head(), std::move(text)};
    co_return request;
  }

  Task<> skip_head() {
    RequestParser parser(longest_request_head);
    try {
      co_await read_head(&parser);
    } catch (const Error&) {
      // Whatever it asked for, the answer is the same.
    }
  }

  Task<std::string> read_body(RequestParser* parser) {
    parser->limit_body(longest_create_request);
    std::string body;
    while (!parser->is_done()) co_await take(parser, &body);
    co_return body;
  }

  Task<> pass_body(RequestParser* parser) {
    while (!parser->is_done()) {
      std::string taken = co_await take(parser, nullptr);
      co_await upstream_->write(std::move(taken));
    }
  }

  Task<> pass_requests() {
    try {
      for (bool goes_on = true; goes_on;) goes_on = co_await pass_request();
    } catch (const Error&) {
      // The engine's reply, if it gave one, says what was wrong.
    }
    stop_sending(upstream_->get());
  }

  Task<bool> pass_request() {
    RequestParser parser(longest_request_head);
    ClientRequest request = co_await read_head(&parser);
    if (request.posts_to("/containers/create") || request.posts_to("/networks/create") ||
        request.posts_to("/volumes/create")) {
      if (request.fields.contains("Expect")) co_await client_.write("HTTP/1.1 100 Continue\r\n\r\n");
      std::string body = co_await read_body(&parser);
      co_await create(&request, std::move(body));
      co_return true;
    }
    if (request.posts_to("/images/create")) rewrite_pull(request);
    co_await upstream_->write(request.text);
    co_await pass_body(&parser);
    if (!request.takes_connection_over()) co_return true;
    co_await upstream_->write(pending_);
    co_await relay(&client_, &*upstream_);
    co_return false;
  }

  void rewrite_pull(ClientRequest& request) const {
    IgnoreCaseMap<std::string> query = decode_query(request.target.substr(request.target.find('?') + 1));
    const std::string tag = value_or_empty(query, "tag");
    const std::string image = value_or_empty(query, "fromImage") +
                              (tag.empty()          ? ""
                               : contains(tag, ":") ? "@"
                                                    : ":") +
                              tag;
    const std::string other = rewrite_image(image, engine_.settings().rewrites);
    if (!query.contains("fromImage") || other == image) return;
    query["fromImage"] = ImageName::parse(other).repository;
    query["tag"] = ImageName::parse(other).wanted();
    request.text = replace_all(request.text, request.target, with_query(request.path(), {query.begin(), query.end()}));
    // That login is for another registry.
    if (const std::string login = value_or_empty(request.fields, "X-Registry-Auth"); login.size() > 4)
      request.text = replace_all(request.text, login, "e30=");
  }

  std::vector<std::string> admit(const ClientRequest& request, Json& body) const {
    if (contains(request.path(), "/libpod/"))
      throw Error("A job can use only Docker's API of Podman; use the `docker` client.");
    if (!request.posts_to("/containers/create")) {
      engine_.add_labels(body);
      return {};
    }
    std::vector<fs::path> own_folders = own_folders_;
    for (const PrivateFolder& folder : engine_.passthrough.private_folders) own_folders.push_back(folder.path);
    enforce_policy(engine_.settings(), body, own_folders);
    set_field(body, "Image", rewrite_image(json_string(body, "Image"), engine_.settings().rewrites));
    return engine_.admit(body, Passthrough::Devices::as_asked);
  }

  /// On a connection of its own, since the reply is changed too.
  Task<> create(const ClientRequest* request, std::string text) {
    Json body;
    std::vector<std::string> denied;
    std::string refusal;
    try {
      body = parse_json(text, "the request");
      denied = admit(*request, body);
    } catch (const std::exception& error) {
      refusal = error.what();
    }
    if (!refusal.empty()) {
      co_await refuse(403, refusal);
      co_return;
    }
    EngineRequest changed{.method = "POST", .path = request->target, .body = dump_json(body)};
    std::optional<std::unique_ptr<EngineReply>> fetched;
    // It outlasts the job's end for a while, so that clean-up finds what it creates.
    Task<> asking = with_grace(store_result(EngineReply::fetch(engine_.host().connect(), std::move(changed)), &fetched),
                               std::chrono::seconds(10));
    co_await std::move(asking);
    if (!fetched) throw_cancelled();
    const std::unique_ptr<EngineReply> reply = std::move(*fetched);
    const std::string reply_text = co_await reply->read_rest();
    Json fields = try_parse_json(reply_text).value_or(Json{{"message", reply_text}});
    if (reply->status() < 300 && request->posts_to("/containers/create")) {
      engine_.host().note_use(json_string(body, "Image"));
      for (const std::string& line : denied) array_field(fields, "Warnings").push_back(line);
    }
    co_await answer(reply->status(), dump_json(fields));
  }

  Task<> refuse(int status, const std::string& message) {
    return answer(status, dump_json({{"message", "Harrier: " + message}}));
  }

  Task<> answer(int status, const std::string& body) {
    return client_.write(fmt::format("HTTP/1.1 {} -\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
                                     status, body.size(), body));
  }

  Loop loop_;
  AsyncFd client_;
  std::optional<AsyncFd> upstream_;
  JobEngine& engine_;
  const std::vector<fs::path>& own_folders_;
  std::string pending_;
};

Task<> serve_client(Fd client, JobEngine* engine, const std::vector<fs::path>* own_folders) {
  const Loop loop = co_await current_loop;
  ProxyConnection connection(loop, std::move(client), engine, own_folders);
  co_await connection.run();
}

Task<> accept_docker_clients(AsyncFd* listener, TaskGroup* clients, JobEngine* engine,
                             const std::vector<fs::path>* own_folders) {
  for (;;) {
    Fd client = co_await accept_connection(listener);
    clients->spawn_isolated("the Docker socket's proxy", serve_client(std::move(client), engine, own_folders));
  }
}

}  // namespace

Task<> serve_socket_proxy(Fd listening, JobEngine* engine, std::vector<fs::path> own_folders) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, std::move(listening));
  TaskGroup clients(loop);
  co_await clients.run(accept_docker_clients(&listener, &clients, engine, &own_folders));
}

}  // namespace harrier::container
