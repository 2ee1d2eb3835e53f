#include "worker/resources/port_relay.hpp"

#include <map>

#include "base/error.hpp"
#include "base/os/local_socket.hpp"

namespace harrier::worker {
namespace {

/// UDP has no end to wait for.
constexpr Duration udp_silence_limit = std::chrono::seconds(60);
constexpr std::size_t most_udp_clients = 4096;

Task<> relay_connection(Fd accepted, Endpoint target) {
  const Loop loop = co_await current_loop;
  if (target.address.empty()) target.address = own_endpoint(accepted.get()).address;
  AsyncFd client(loop, std::move(accepted));
  try {
    AsyncFd server = co_await connect_to(std::move(target));
    TaskGroup directions(loop);
    directions.spawn(relay(&client, &server));
    directions.spawn(relay(&server, &client));
    co_await directions.join();
  } catch (const Error&) {
    // The server has just gone, which the client learns from the closed connection.
  }
}

class DatagramRelay {
 public:
  DatagramRelay(const Loop& loop, Fd listening, Endpoint target)
      : listener_(loop, std::move(listening)), target_(std::move(target)), answers_(loop) {
    if (target_.address.empty()) target_.address = own_endpoint(listener_.get()).address;
  }

  Task<> run() { return answers_.run(pass_questions()); }

 private:
  struct Client {
    AsyncFd to_server;
    SteadyClock::time_point last_heard;
  };

  Task<> pass_questions() {
    for (;;) {
      Datagram question = co_await receive_datagram(&listener_);
      const Endpoint sender = std::exchange(question.peer, target_);
      if (!clients_.contains(sender)) {
        if (clients_.size() == most_udp_clients) continue;
        AsyncFd socket = co_await connect_to(target_);
        clients_.emplace(sender, Client{std::move(socket)});
        answers_.spawn(pass_answers(sender));
      }
      Client& client = clients_.at(sender);
      client.last_heard = SteadyClock::now();
      send_datagram(client.to_server.get(), question);
    }
  }

  Task<> pass_answers(Endpoint sender) {
    Client& client = clients_.at(sender);
    while (elapsed_since(client.last_heard) < udp_silence_limit) {
      std::optional<Datagram> answer = co_await with_timeout(receive_datagram(&client.to_server), udp_silence_limit);
      if (!answer) continue;
      answer->peer = sender;
      send_datagram(listener_.get(), *answer);
      client.last_heard = SteadyClock::now();
    }
    clients_.erase(sender);
  }

  AsyncFd listener_;
  Endpoint target_;
  std::map<Endpoint, Client> clients_;
  TaskGroup answers_;
};

}  // namespace

Task<> relay_port(Fd listening, Endpoint target, TaskGroup* connections) {
  const Loop loop = co_await current_loop;
  if (target.is_udp) {
    DatagramRelay datagrams(loop, std::move(listening), std::move(target));
    co_await datagrams.run();
    co_return;
  }
  AsyncFd listener(loop, std::move(listening));
  for (;;) {
    Fd accepted = co_await accept_connection(&listener);
    connections->spawn_isolated("a relayed connection", relay_connection(std::move(accepted), target));
  }
}

}  // namespace harrier::worker
