#include "executors/docker/docker_containers.hpp"

#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"
#include "container/requests/create_request.hpp"
#include "container/requests/request_fields.hpp"
#include "container/view/creation.hpp"
#include "container/view/published_ports.hpp"

namespace harrier::executors {
namespace {

using container::Engine;

std::string name_for(const std::string& image) {
  std::string letters = image;
  std::erase_if(letters, [](unsigned char c) { return c >= 0x80 || (std::isalnum(c) == 0 && c != '_'); });
  return fmt::format("{}_{}_{}", replace_all(make_uuid(), "-", ""), letters.substr(0, 100), make_uuid().substr(0, 6));
}

bool is_own_network(const std::string& mode) {
  return mode != "host" && mode != "none" && mode != "bridge" && !contains(mode, ":");
}

Json describe_mount(const container::Mount& mount) {
  if (mount.overlay.empty())
    return {{"Type", "bind"}, {"Source", mount.source}, {"Target", mount.target}, {"ReadOnly", mount.read_only}};
  return {
      {"Type", "volume"}, {"Source", mount.source}, {"Target", mount.target}, {"VolumeOptions", {{"NoCopy", true}}}};
}

}  // namespace

std::string default_platform(const container::JobEngine& engine) {
  return value_or_empty(engine.environment(), "DOCKER_DEFAULT_PLATFORM");
}

Json create_request_for(const ContainerSpec& spec, ContainerRole role, const std::string& network,
                        const container::JobEngine& engine, const fs::path& workspace) {
  Json request{{"Image", spec.image}, {"HostConfig", Json::object()}, {"Client", {{"Name", name_for(spec.image)}}}};
  if (!spec.directory.empty()) request["WorkingDir"] = spec.directory;
  if (!network.empty()) request["HostConfig"]["NetworkMode"] = network;
  std::vector<std::string> words = spec.option_words;
  for (const std::string& port : spec.ports) words.push_back("--publish=" + port);
  for (const std::string& volume : spec.volumes) words.push_back("--volume=" + volume);
  const auto read_own_file = [&workspace](const std::string& path) { return read_file(workspace / path); };
  container::apply_flags(words, {engine.environment(), read_own_file, workspace}, request);
  container::enforce_policy(engine.settings(), request, {workspace});
  if (const std::string platform = default_platform(engine); !platform.empty())
    request["Client"].emplace("Platform", platform);

  // As on the official runner, these come after the options and so win.
  for (const auto& [name, value] : spec.environment) container::set_variable(request, name, value);
  if (!spec.entrypoint.empty()) request["Entrypoint"] = Json::array({spec.entrypoint});
  if (!spec.arguments.empty()) request["Cmd"] = spec.arguments;
  Json& host = request["HostConfig"];
  if (json_bool(request["Client"], "UseApiSocket") && !engine.passthrough.proxy_socket.empty())
    container::add_mount(host, engine.passthrough.proxy_socket, "/var/run/docker.sock", false);
  for (const container::Mount& mount : spec.mounts) {
    // Workflows for an old C library mount a Node of their own at /__e/node20.
    const std::size_t owned = mount.target.starts_with("/__e/") ? mount.target.find('/', 5) : std::string::npos;
    if (container::has_mount_at(host, mount.target) || container::has_mount_at(host, mount.target.substr(0, owned)))
      continue;
    host["Mounts"].push_back(describe_mount(mount));
  }
  const std::string mode = json_string(host, "NetworkMode");
  if (!mode.empty() && is_own_network(mode)) {
    Json endpoint = json_object(request["Client"], "Endpoint");
    if (role == ContainerRole::service) endpoint["Aliases"].push_back(spec.alias);
    request["NetworkingConfig"]["EndpointsConfig"][mode] = std::move(endpoint);
  }
  return request;
}

Task<std::string> create_container(container::JobEngine* engine, Json request, ContainerRole role, container::Say say) {
  using Devices = container::Passthrough::Devices;
  const Json client = container::take_field(request, "Client");
  const std::string image = json_string(request, "Image");
  container::NewContainer wanted{.name = json_string(client, "Name"),
                                 .platform = json_string(client, "Platform"),
                                 .devices = role == ContainerRole::service ? Devices::as_asked : Devices::all};
  wanted.request = std::move(request);
  Json created;
  try {
    created = co_await container::create_container(engine, std::move(wanted));
  } catch (const container::EngineRefusal& refusal) {
    throw Error("The engine refuses to create a container of {}: {}", image, refusal.what());
  }
  for (const std::string& warning : json_strings(created, "Warnings")) say("##[warning]" + warning);
  co_return json_string(created, "Id");
}

Task<> start_container(container::JobEngine* engine, std::string id) {
  try {
    co_await engine->engine().post("/containers/" + id + "/start");
    co_await engine->published().after_start(id);
  } catch (const container::EngineRefusal& refusal) {
    const bool lacks_toolkit = contains(refusal.what(), "could not select device driver");
    throw Error("The container cannot start: {}{}", refusal.what(),
                lacks_toolkit
                    ? ". Give the pool `devices`, so that Harrier passes them, or install NVIDIA's container toolkit."
                    : "");
  }
}

Task<bool> wait_until_healthy(Engine* engine, std::string id, Duration limit) {
  const SteadyClock::time_point start = SteadyClock::now();
  for (Duration pause(50);; pause = std::min(pause + Duration(50), Duration(1000))) {
    const Json details = co_await engine->get("/containers/" + id + "/json");
    const Json& check = json_object(json_object(details, "Config"), "Healthcheck");
    const std::vector<std::string> test = json_strings(check, "Test");
    if (test.empty() || test[0] == "NONE") co_return true;
    const Json& state = json_object(details, "State");
    const std::string status = json_string(json_object(state, "Health"), "Status");
    if (status == "healthy") co_return true;
    if (status == "unhealthy" || !json_bool(state, "Running") || elapsed_since(start) > limit) co_return false;
    if (engine->facts().is_podman()) {
      // Podman leaves running the check to systemd's timers, which may not be there.
      pause = Duration(json_integer(check, "Interval", 1'000'000'000) / 1'000'000);
      const Json result = co_await engine->get("/libpod/containers/" + id + "/healthcheck");
      if (json_string(result, "Status") == "healthy") co_return true;
    }
    co_await sleep_for(pause);
  }
}

StringMap published_ports(Json details) {
  container::show_asked_ports(details);
  StringMap ports;
  for (const auto& port : json_object(json_object(details, "NetworkSettings"), "Ports").items()) {
    if (port.value().is_array() && !port.value().empty())
      ports.emplace(port.key().substr(0, port.key().find('/')), json_string(port.value().front(), "HostPort"));
  }
  return ports;
}

}  // namespace harrier::executors
