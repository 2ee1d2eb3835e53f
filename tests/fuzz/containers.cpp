// What a job asks of the engine.
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/os/local_socket.hpp"
#include "base/text/command_line.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "container/names.hpp"
#include "container/proxy/socket_proxy.hpp"
#include "container/requests/create_request.hpp"
#include "tests/fuzz/targets.hpp"

namespace harrier::fuzz {
namespace {

/// The second of two GPUs.
devices::Lease sample_lease() {
  devices::Inventory inventory;
  for (const int index : {0, 1}) {
    const std::string node = fmt::format("/dev/nvidia{}", index);
    inventory.devices.push_back({.name = fmt::format("gpu{}", index),
                                 .id = fmt::format("GPU-{}", index),
                                 .vendor = devices::Vendor::nvidia,
                                 .index = index,
                                 .nodes = {{node, node, 'c', 195, static_cast<unsigned>(index), 0, 0666}}});
  }
  return devices::Lease::of({inventory.devices[1]}, inventory);
}

void check_confined(const Json& request) {
  const Json& host = json_object(request, "HostConfig");
  require(!json_bool(host, "Privileged"), "the policy keeps privileged containers out");
  for (const Json& device : json_array(host, "Devices"))
    require(json_string(device, "PathOnHost") != "/dev/nvidia0", "a container gets no device of another job");
}

/// Answers the first request of a connection, and reads the others.
Task<> act_as_engine(Fd connection) {
  const Loop loop = co_await current_loop;
  AsyncFd client(loop, std::move(connection));
  std::string reply =
      "HTTP/1.1 200 OK\r\nContent-Length: 22\r\n\r\n"
      R"({"ApiVersion": "1.41"})";
  std::string received;
  std::array<char, 4096> piece{};
  for (std::size_t size = 1; size != 0;) {
    size = co_await client.read(piece);
    received.append(piece.data(), size);
    if (!reply.empty()) co_await client.write(std::exchange(reply, {}));
  }
  const auto parts = split_once(received, "\r\n\r\n");
  if (parts && parts->first.starts_with("POST /containers/create "))
    check_confined(try_parse_json(parts->second).value_or(Json()));
}

Task<> accept_as_engine(AsyncFd* listener, TaskGroup* tasks) {
  for (;;) {
    Fd connection = co_await accept_connection(listener);
    tasks->spawn_isolated("the engine", act_as_engine(std::move(connection)));
  }
}

Task<> act_as_client(fs::path socket, std::string input) {
  const Loop loop = co_await current_loop;
  AsyncFd proxy(loop, connect_locally(socket));
  co_await proxy.write(std::move(input));
  ::shutdown(proxy.get(), SHUT_WR);
  std::array<char, 4096> piece{};
  for (std::size_t size = 1; size != 0;) size = co_await proxy.read(piece);
}

Task<int> talk_through_proxy(fs::path folder, std::string input) {
  const Loop loop = co_await current_loop;
  AsyncFd listener(loop, listen_locally(folder / "engine"));
  const container::Settings settings{
      .host = folder / "engine", .rewrites = {{"old/*", "new/*"}}, .allow_privileged = false, .nvidia = "nodes"};
  const auto host = container::make_engine_host(settings, {}, folder / "marker");
  container::JobEngine engine({settings, {{"job", "1"}}}, {}, host.get());
  engine.passthrough.lease = sample_lease();
  TaskGroup tasks(loop);
  tasks.spawn(accept_as_engine(&listener, &tasks));
  tasks.spawn(container::serve_socket_proxy(listen_locally(folder / "proxy"), &engine, {}));
  co_await tasks.run(act_as_client(folder / "proxy", std::move(input)));
  co_return 0;
}

}  // namespace

void container_options(std::string_view input) {
  const std::string text = repair_utf8(input);
  container::rewrite_image(text, {{"old/*", "new/*"}, {"debian", "mirror/debian:12"}});
  Json request = Json::object();
  container::apply_flags(split_arguments(text), {.read_file = [&](const std::string&) { return text; }}, request);
  container::enforce_policy({.allow_privileged = false}, request);
  const container::Passthrough passthrough{.lease = sample_lease(), .memory_limit = 1 << 30, .cpu_limit = 2};
  passthrough.apply(request, container::Passthrough::Devices::all);
  check_confined(request);
}

void docker_proxy(std::string_view input) {
  // In the working folder, which ./dev gives to each fuzzer.
  static const fs::path folder = fs::current_path();
  std::signal(SIGPIPE, SIG_IGN);
  run_loop(talk_through_proxy(folder, std::string(input)));
}

}  // namespace harrier::fuzz
