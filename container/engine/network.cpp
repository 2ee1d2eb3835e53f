#include "container/engine/network.hpp"

#include "base/crypto/crypto.hpp"
#include "base/os/sockets.hpp"
#include "container/engine/engine_items.hpp"

namespace harrier::container {
namespace {

/// Zero if the host has no default route. On a cloud's smaller MTU, the engine's 1500 makes large downloads hang.
int host_mtu() {
  return std::min(interface_mtu(default_interface(read_attribute("/proc/net/route"))).value_or(0), 65'520);
}

}  // namespace

std::string default_interface(std::string_view routes) {
  std::map<std::int64_t, std::string> by_metric;
  for (const std::string_view line : split(routes, '\n')) {
    // Interface, destination, gateway, flags, references, use, metric, mask.
    const std::vector<std::string> fields = split_list(line, "\t ");
    if (fields.size() >= 8 && fields[1] == "00000000" && fields[7] == "00000000")
      by_metric.emplace(parse_integer(fields[6]).value_or(0), fields[0]);
  }
  return by_metric.empty() ? "" : by_metric.begin()->second;
}

Task<std::string> create_job_network(JobEngine* engine) {
  const std::string name = std::string(job_network_prefix) + replace_all(make_uuid(), "-", "");
  Json request{{"Name", name}, {"Driver", "bridge"}};
  if (const int mtu = engine->settings().mtu != 0 ? engine->settings().mtu : host_mtu(); mtu != 0)
    request["Options"][engine->engine().facts().is_podman() ? "mtu" : "com.docker.network.driver.mtu"] =
        std::to_string(mtu);
  engine->add_labels(request);
  co_await engine->engine().post("/networks/create", dump_json(request));
  co_return name;
}

}  // namespace harrier::container
