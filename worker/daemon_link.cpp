#include "worker/daemon_link.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "link/worker_link.hpp"

namespace harrier::worker {

using link::WorkerOrder;

Task<Fd> await_first_order(AsyncFd* listener) {
  const Loop loop = co_await current_loop;
  Fd connection = co_await accept_connection(listener);
  AsyncFd orders(loop, connection.duplicate());
  co_await orders.readable();
  co_return connection;
}

DaemonLink::DaemonLink(const Loop& loop, AsyncFd* listener, Fd first_daemon, Handlers handlers)
    : handlers_(std::move(handlers)), listener_(listener), first_daemon_(std::move(first_daemon)), tasks_(loop) {}

Task<> DaemonLink::run() {
  tasks_.spawn_isolated("the link to the daemon", take_orders(std::move(first_daemon_)));
  return tasks_.run(accept_daemons());
}

Task<> DaemonLink::accept_daemons() {
  for (;;) {
    Fd connection = co_await accept_connection(listener_);
    tasks_.spawn_isolated("the link to the daemon", take_orders(std::move(connection)));
  }
}

Task<> DaemonLink::take_orders(Fd connection) {
  const Loop loop = co_await current_loop;
  const auto copy = connections_.insert(connections_.end(), connection.duplicate());
  LineChannel channel(loop, std::move(connection));
  for (;;) {
    const std::optional<std::string> line = co_await channel.receive();
    if (!line) break;
    const std::optional<WorkerOrder> order = link::decode_order(*line);
    if (order && order->kind == WorkerOrder::Kind::check_lock) handlers_.check_lock();
    if (order && order->kind == WorkerOrder::Kind::lock_held) handlers_.on_lock_news(true);
    if (order && order->kind == WorkerOrder::Kind::lock_lost) handlers_.on_lock_news(false);
    if (order && order->kind == WorkerOrder::Kind::ping) handlers_.on_ping();
    if (order && order->kind == WorkerOrder::Kind::shell) {
      Fd client = std::move(*copy);
      connections_.erase(copy);
      co_return hand_to_shells(std::move(client));
    }
    if (order && order->kind == WorkerOrder::Kind::cancel) {
      if (order->is_operators) handlers_.signals->released.set();
      if (order->is_operators && !handlers_.signals->cancelled)
        handlers_.signals->intervention = "The runner's operator has cancelled this job.";
      handlers_.signals->cancel();
      tasks_.spawn(abort_after(order->grace));
    }
  }
  connections_.erase(copy);
  handlers_.on_daemon_gone();
}

void DaemonLink::hand_to_shells(Fd client) const {
  // To hang up says that there is no world to enter.
  if (!handlers_.signals->open_shell) return;
  write_all(client.get(), std::string(link::shell_opening) + '\n');
  handlers_.signals->open_shell(std::move(client));
}

Task<> DaemonLink::abort_after(Duration grace) const {
  co_await sleep_for(grace);
  handlers_.signals->abort();
}

void DaemonLink::say(const std::string& line) const {
  for (const Fd& connection : connections_) {
    try {
      write_all(connection.get(), line + '\n');
    } catch (const Error& error) {
      log_debug("a daemon took no message: {}", error.what());
    }
  }
}

}  // namespace harrier::worker
