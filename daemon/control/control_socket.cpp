#include "daemon/control/control_socket.hpp"

#include "base/error.hpp"
#include "base/os/local_socket.hpp"
#include "base/text/json.hpp"

namespace harrier::daemon {
namespace {

constexpr int control_version = 1;
constexpr Duration exchange_limit = std::chrono::seconds(10);
/// A reload asks the drivers, which may hang until their deadlines.
constexpr Duration reload_limit = std::chrono::minutes(5);

Task<> answer_client(Fd connection, const ControlHandler* handle) {
  const Loop loop = co_await current_loop;
  LineChannel channel(loop, std::move(connection));
  const std::optional<std::optional<std::string>> line = co_await with_timeout(channel.receive(), exchange_limit);
  if (!line || !*line) co_return;
  Json reply;
  try {
    reply = co_await (*handle)(try_parse_json(**line).value_or(Json()));
  } catch (const Error& error) {
    reply = {{"error", error.what()}, {"usage", dynamic_cast<const UsageError*>(&error) != nullptr}};
  }
  co_await with_timeout(channel.send(dump_json(reply)), exchange_limit);
}

Task<> accept_clients(AsyncFd* listener, TaskGroup* clients, const ControlHandler* handle) {
  for (;;) {
    Fd connection = co_await accept_connection(listener);
    clients->spawn_isolated("control socket", answer_client(std::move(connection), handle));
  }
}

}  // namespace

Task<> serve_control_socket(Fd listening, ControlHandler handle) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, std::move(listening));
  TaskGroup clients(loop);
  co_await clients.run(accept_clients(&listener, &clients, &handle));
}

Task<std::optional<Json>> ask_daemon(fs::path socket, Json request) {
  const Loop loop = co_await current_loop;
  Fd connection = connect_locally(socket);
  if (!connection) co_return std::nullopt;
  LineChannel channel(loop, std::move(connection));
  request["version"] = control_version;
  co_await channel.send(dump_json(request));
  const Duration limit = json_string(request, "command") == "reload" ? reload_limit : exchange_limit;
  const std::optional<std::optional<std::string>> line = co_await with_timeout(channel.receive(), limit);
  if (!line) throw Error("the daemon at {} does not answer", socket.string());
  if (!*line) co_return std::nullopt;
  Json reply = parse_json(**line, "the daemon's reply");
  if (json_bool(reply, "usage")) throw UsageError(json_string(reply, "error"));
  if (reply.contains("error")) throw Error(json_string(reply, "error"));
  co_return std::optional<Json>(std::in_place, std::move(reply));
}

Task<std::optional<Json>> tell_daemon(fs::path socket, std::string_view command) {
  return ask_daemon(std::move(socket), Json{{"command", command}});
}

}  // namespace harrier::daemon
