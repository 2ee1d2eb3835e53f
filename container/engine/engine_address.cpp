#include "container/engine/engine_address.hpp"

#include <algorithm>

#include "base/net/url.hpp"
#include "base/os/local_socket.hpp"
#include "container/engine/client_config.hpp"
#include "container/engine/engine_tunnel.hpp"
#include "container/engine/engine_wire.hpp"

namespace harrier::container {
namespace {

EngineAddress::Tls tls_files_in(const fs::path& folder, bool verifies) {
  const auto if_present = [&folder](const char* name) { return is_file(folder / name) ? folder / name : fs::path(); };
  return {verifies, if_present("ca.pem"), if_present("cert.pem"), if_present("key.pem")};
}

EngineAddress address_by_variables(const std::string& host, const StringMap& environment) {
  EngineAddress address = parse_engine_address(host);
  const bool verifies = !value_or_empty(environment, "DOCKER_TLS_VERIFY").empty();
  if (!address.socket.empty() || (!verifies && value_or_empty(environment, "DOCKER_TLS").empty())) return address;
  const fs::path folder = value_or_empty(environment, "DOCKER_CERT_PATH");
  address.tls = tls_files_in(folder.empty() ? client_folder(environment) : folder, verifies);
  return address;
}

EngineAddress address_by_context(const ClientsContext& context) {
  if (context.host.empty()) {
    throw EngineDown("Docker's context '{}' does not exist; choose another with `docker context use`.", context.name);
  }
  EngineAddress address = parse_engine_address(context.host);
  if (address.socket.empty() && (context.skips_verifying || is_folder(context.tls_folder)))
    address.tls = tls_files_in(context.tls_folder, !context.skips_verifying);
  return address;
}

}  // namespace

EngineAddress parse_engine_address(std::string_view text) {
  text = trim(text);
  if (text.starts_with("unix://") && text.size() > 7) return {.socket = fs::absolute(text.substr(7))};
  if (text.starts_with('/')) return {.socket = text};
  std::string rest(text.starts_with("tcp://") ? text.substr(6) : text);
  if (rest.starts_with(':')) rest.insert(0, "localhost");
  const std::optional<Url> url = contains(rest, "://") ? std::nullopt : Url::parse("tcp://" + rest);
  if (!url || url->host.empty()) {
    throw EngineDown("Harrier cannot use the Docker host '{}'; write unix:///path/to/docker.sock or tcp://HOST:PORT.",
                     text);
  }
  return {.host = url->host, .port = url->port.empty() ? "2375" : url->port};
}

EngineAddress find_engine(const std::string& host, const StringMap& environment) {
  const std::string named = host.empty() ? value_or_empty(environment, "DOCKER_HOST") : host;
  if (!named.empty()) return address_by_variables(named, environment);
  if (const std::optional<ClientsContext> context = chosen_context(environment)) return address_by_context(*context);
  std::vector<fs::path> places{"/var/run/docker.sock"};
  if (const fs::path own = value_or_empty(environment, "XDG_RUNTIME_DIR"); !own.empty())
    places.insert(places.end(), {own / "docker.sock", own / "podman/podman.sock"});
  places.emplace_back("/run/podman/podman.sock");
  std::error_code ignored;
  const auto found = std::ranges::find_if(places, [&](const fs::path& place) { return fs::is_socket(place, ignored); });
  return {.socket = found == places.end() ? places.front() : *found};
}

Fd connect_to_engine(const EngineAddress& address, TaskGroup* tunnels) {
  if (!address.socket.empty()) return connect_to_engine(address.socket);
  std::pair<Fd, Fd> ends = make_socket_pair();
  tunnels->spawn_isolated("a connection to the Docker engine", tunnel_to_engine(std::move(ends.second), address));
  return std::move(ends.first);
}

}  // namespace harrier::container
