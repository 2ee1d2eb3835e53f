#include "worker/resources/job_network.hpp"

#include <algorithm>

#include "worker/resources/port_relay.hpp"

namespace harrier::worker {
namespace {

/// The kernel sends no word of a new server.
constexpr Duration host_watch_interval = std::chrono::seconds(1);

container::JobPort port_of(const Endpoint& endpoint) {
  return {endpoint.port, endpoint.is_udp};
}

/// Where the job must find the host's servers. One on every IPv6 address usually takes IPv4 too.
std::set<Endpoint> places_of_hosts_servers() {
  std::set<Endpoint> places;
  for (Endpoint server : listening_endpoints()) {
    // A datagram does not say which address it was sent to.
    const std::string everywhere = server.is_udp ? "127.0.0.1" : "0.0.0.0";
    if (server.address == "::" || server.address == "0.0.0.0") places.insert({everywhere, server.port, server.is_udp});
    if (server.address == "::" && server.is_udp) server.address = "::1";
    if (server.address != "0.0.0.0") places.insert(server);
  }
  return places;
}

}  // namespace

Task<> NetworkResource::provide(StepLog* log) {
  if (!job_.assignment.confinement.private_network) co_return;
  co_await refresh();
  watching_.spawn_isolated("the watch on the host's servers", watch_host());
  engine_.ports = this;
  log->write("This job has a network of its own");
}

Task<> NetworkResource::take_back(StepLog*) {
  if (!job_.assignment.confinement.private_network) co_return;
  engine_.ports = nullptr;
  watching_.cancel();
  co_await watching_.join();
  Task<> closing = close_if([](const Relay&) { return true; });
  co_await std::move(closing);
  connections_.cancel();
  co_await connections_.join();
}

Task<> NetworkResource::forward(container::JobPort port, std::uint16_t host_port) {
  const Mutex::Turn turn = co_await changing_.lock();
  Task<> closing = close_if([port](const Relay& relay) { return port_of(relay.inside) == port; });
  co_await std::move(closing);
  const Endpoint target{"127.0.0.1", host_port, port.is_udp};
  open({"0.0.0.0", port.number, port.is_udp}, target, true);
  try {
    open({"::", port.number, port.is_udp}, target, true);
  } catch (const Error&) {
    // The host has no IPv6.
  }
}

Task<> NetworkResource::withdraw(container::JobPort port) {
  const Mutex::Turn turn = co_await changing_.lock();
  Task<> closing = close_if([port](const Relay& relay) { return relay.is_published && port_of(relay.inside) == port; });
  co_await std::move(closing);
}

Task<> NetworkResource::refresh() {
  const Mutex::Turn turn = co_await changing_.lock();
  const std::set<Endpoint> places = places_of_hosts_servers();
  Task<> closing =
      close_if([&places](const Relay& relay) { return !relay.is_published && !places.contains(relay.inside); });
  co_await std::move(closing);
  for (const Endpoint& place : places) {
    const auto serves_it = [&place](const Relay& relay) {
      return relay.inside == place || (relay.is_published && port_of(relay.inside) == port_of(place));
    };
    try {
      if (std::ranges::none_of(relays_, serves_it)) open(place, {"", place.port, place.is_udp}, false);
    } catch (const Error&) {
      // The job's own server was there first, or the address is not the job's.
    }
  }
}

void NetworkResource::open(const Endpoint& inside, Endpoint target, bool is_published) {
  Fd listening = supervisor_.listen_inside(inside);
  relays_.push_back({inside, is_published, std::make_unique<TaskGroup>(loop_)});
  relays_.back().task->spawn_isolated("a relayed port",
                                      relay_port(std::move(listening), std::move(target), &connections_));
}

Task<> NetworkResource::close_if(std::function<bool(const Relay&)> is_unwanted) {
  for (auto relay = relays_.begin(); relay != relays_.end();) {
    if (!is_unwanted(*relay)) {
      ++relay;
      continue;
    }
    relay->task->cancel();
    co_await relay->task->join();
    relay = relays_.erase(relay);
  }
}

Task<> NetworkResource::watch_host() {
  for (;;) {
    co_await sleep_for(host_watch_interval);
    co_await refresh();
  }
}

}  // namespace harrier::worker
