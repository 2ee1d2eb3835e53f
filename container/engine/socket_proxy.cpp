#include "container/engine/socket_proxy.hpp"

#include <charconv>

#include "base/net/url.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/sockets.hpp"
#include "base/text/json.hpp"
#include "container/names.hpp"
#include "container/requests/create_request.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

constexpr std::size_t longest_request_head = 1 << 20;
constexpr std::size_t longest_create_request = 16 << 20;

struct ClientRequest {
  /// As it came.
  std::string head;
  std::string method;
  std::string target;
  IgnoreCaseMap<std::string> headers;

  explicit ClientRequest(std::string text) : head(std::move(text)) {
    const std::vector<std::string> lines = split_list(head, "\r\n");
    const std::vector<std::string> words = split_list(lines.empty() ? "" : lines[0], " ");
    if (words.size() != 3) throw Error("this is no HTTP request");
    method = words[0];
    target = words[1];
    for (const std::string& line : lines) {
      if (const auto field = split_once(line, ":")) headers[std::string(field->first)] = trim(field->second);
    }
  }

  std::string path() const { return target.substr(0, target.find('?')); }
  bool posts_to(std::string_view ending) const { return method == "POST" && path().ends_with(ending); }

  /// After these, the connection carries a container's streams and no more requests.
  bool takes_connection_over() const {
    return headers.contains("Upgrade") || posts_to("/attach") || (contains(path(), "/exec/") && posts_to("/start"));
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
      upstream_.emplace(loop_, connect_to_engine(engine_.engine().socket()));
    } catch (const Error& error) {
      failure = error.what();
    }
    if (!failure.empty()) {
      co_await take_until("\r\n\r\n");
      co_await refuse(502, failure);
      co_return;
    }
    TaskGroup requests(loop_);
    requests.spawn(pass_requests());
    co_await requests.run(relay(&*upstream_, &client_));
  }

 private:
  Task<bool> fill() {
    std::string piece(64 << 10, '\0');
    const std::size_t size = co_await client_.read(piece);
    pending_.append(piece, 0, size);
    co_return size != 0;
  }

  /// With the mark; empty if the client hangs up first.
  Task<std::string> take_until(std::string mark) {
    for (bool has_more = true; has_more && pending_.size() < longest_request_head;) {
      if (const std::size_t at = pending_.find(mark); at != std::string::npos) {
        std::string taken = pending_.substr(0, at + mark.size());
        pending_.erase(0, taken.size());
        co_return taken;
      }
      has_more = co_await fill();
    }
    co_return std::string();
  }

  /// Into `*kept`, or else on to the engine.
  Task<> move_bytes(std::uint64_t count, std::string* kept) {
    if (kept != nullptr && kept->size() + count > longest_create_request) throw Error("the request is too large");
    while (count != 0) {
      bool has_more = true;
      if (pending_.empty()) has_more = co_await fill();
      if (!has_more) throw Error("the client hung up");
      std::string piece = pending_.substr(0, count);
      pending_.erase(0, piece.size());
      count -= piece.size();
      if (kept != nullptr) *kept += piece;
      if (kept == nullptr) co_await upstream_->write(std::move(piece));
    }
  }

  Task<std::string> move_line(bool is_passed_on) {
    const std::string line = co_await take_until("\r\n");
    if (line.empty()) throw Error("the client hung up");
    if (is_passed_on) co_await upstream_->write(line);
    co_return line;
  }

  Task<> move_body(const ClientRequest* request, std::string* kept) {
    if (!request->headers.contains("Transfer-Encoding")) {
      const std::int64_t length = parse_integer(value_or_empty(request->headers, "Content-Length")).value_or(0);
      co_await move_bytes(std::max<std::int64_t>(length, 0), kept);
      co_return;
    }
    for (std::uint32_t size = 1; size != 0;) {
      std::string line = co_await move_line(kept == nullptr);
      if (std::from_chars(line.data(), line.data() + line.size(), size, 16).ec != std::errc())
        throw Error("a chunk is damaged");
      co_await move_bytes(size, kept);
      while (line != "\r\n") line = co_await move_line(kept == nullptr);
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
    std::string head = co_await take_until("\r\n\r\n");
    if (head.empty()) co_return false;
    ClientRequest request(std::move(head));
    if (request.posts_to("/containers/create") || request.posts_to("/networks/create") ||
        request.posts_to("/volumes/create")) {
      if (request.headers.contains("Expect")) co_await client_.write("HTTP/1.1 100 Continue\r\n\r\n");
      std::string body;
      co_await move_body(&request, &body);
      co_await create(&request, std::move(body));
      co_return true;
    }
    if (request.posts_to("/images/create")) rewrite_pull(request);
    co_await upstream_->write(request.head);
    co_await move_body(&request, nullptr);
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
    request.head = replace_all(request.head, request.target, with_query(request.path(), {query.begin(), query.end()}));
    // That login is for another registry.
    if (const std::string login = value_or_empty(request.headers, "X-Registry-Auth"); login.size() > 4)
      request.head = replace_all(request.head, login, "e30=");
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
    Task<> asking =
        with_grace(store_result(EngineReply::fetch(engine_.engine().socket(), std::move(changed)), &fetched),
                   std::chrono::seconds(10));
    co_await std::move(asking);
    if (!fetched) throw_cancelled();
    const std::unique_ptr<EngineReply> reply = std::move(*fetched);
    const std::string reply_text = co_await reply->read_rest();
    Json fields = try_parse_json(reply_text).value_or(Json{{"message", reply_text}});
    if (reply->status() < 300 && request->posts_to("/containers/create")) {
      engine_.note_image(json_string(body, "Image"));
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
