#include "daemon/control_socket.hpp"

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/local_socket.hpp"
#include "base/log.hpp"

namespace harrier::daemon {
namespace {

constexpr int control_version = 1;
constexpr Duration exchange_limit = std::chrono::seconds(10);

Task<> answer(Fd connection, const std::function<std::string()>* status) {
  const Loop loop = co_await current_loop;
  LineChannel channel(loop, std::move(connection));
  const std::optional<std::string> line = co_await channel.receive();
  if (!line) co_return;
  const std::string command = json_string(try_parse_json(*line).value_or(Json()), "command");
  std::string reply =
      command == "status" ? (*status)() : dump_json({{"error", "this daemon does not know that command"}});
  co_await channel.send(std::move(reply));
}

Task<> answer_in_time(Fd connection, const std::function<std::string()>* status) {
  Task<bool> answering = with_timeout(answer(std::move(connection), status), exchange_limit);
  co_await std::move(answering);
}

Task<> accept_clients(AsyncFd* listener, TaskGroup* clients, const std::function<std::string()>* status) {
  for (;;) {
    Fd connection = co_await accept_connection(listener);
    clients->spawn_isolated("control socket", answer_in_time(std::move(connection), status));
  }
}

}  // namespace

Task<> serve_control_socket(fs::path socket, std::function<std::string()> status) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, listen_locally(socket));
  TaskGroup clients(loop);
  co_await clients.run(accept_clients(&listener, &clients, &status));
}

Task<std::optional<std::string>> ask_for_status(fs::path socket) {
  const Loop loop = co_await current_loop;
  Fd connection = connect_locally(socket);
  if (!connection) co_return std::nullopt;
  LineChannel channel(loop, std::move(connection));
  std::string question = dump_json({{"version", control_version}, {"command", "status"}});
  co_await channel.send(std::move(question));
  const std::optional<std::optional<std::string>> reply = co_await with_timeout(channel.receive(), exchange_limit);
  if (!reply) throw Error("the daemon at {} does not answer", socket.string());
  co_return *reply;
}

}  // namespace harrier::daemon
