#include <algorithm>

#include "base/error.hpp"
#include "config/section.hpp"
#include "container/engine/engine_address.hpp"
#include "container/names.hpp"

namespace harrier::config {
namespace {

std::optional<std::string> fault_in_image(std::string_view name) {
  try {
    if (!name.empty()) container::ImageName::parse(name);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::optional<std::string> fault_in_docker_host(std::string_view host) {
  try {
    if (host.starts_with("tcp://")) container::parse_engine_address(host);
  } catch (const Error& error) {
    return error.what();
  }
  if (host.starts_with("unix:///") || host.starts_with('/') || host.starts_with("tcp://")) return std::nullopt;
  return "write host = \"unix:///path/to/docker.sock\" or \"tcp://HOST:PORT\"";
}

}  // namespace

container::Settings read_docker(const Section& docker, container::Settings inherited) {
  docker.allow_keys_of("docker");
  container::Settings settings = std::move(inherited);
  for (const auto& [key, value] : {std::pair("enabled", &settings.enabled),
                                   {"required", &settings.required},
                                   {"allow_privileged", &settings.allow_privileged},
                                   {"allow_host_mounts", &settings.allow_host_mounts},
                                   {"step_access", &settings.step_access},
                                   {"show_host_containers", &settings.show_host_containers},
                                   {"step_helper", &settings.step_helper}}) {
    *value = docker.boolean(key, *value);
  }
  if (docker.has("host")) settings.host = docker.text("host", fault_in_docker_host);
  if (docker.has("default_image")) settings.default_image = docker.text("default_image", fault_in_image);
  if (docker.has("pull"))
    settings.pull = container::parse_pull_policy(docker.choice("pull", container::pull_policy_names(), ""));
  if (docker.has("node")) settings.node = docker.paths("node");
  if (docker.has("hooks")) settings.hooks = docker.path("hooks");
  settings.pull_stall = docker.duration("pull_stall", settings.pull_stall);
  settings.health_timeout = docker.duration("health_timeout", settings.health_timeout);
  settings.nvidia = docker.choice("nvidia", {"auto", "cdi", "request", "nodes"}, settings.nvidia);
  settings.mtu = docker.integer("mtu", settings.mtu, 576, 65'520);
  const Section rewrites = docker.section("rewrite");
  for (const auto& [from, to] : rewrites.table()) {
    const std::string target = rewrites.text(from.str());
    try {
      container::add_rewrite(from.str(), target, settings);
    } catch (const Error& error) {
      rewrites.refuse(from.source(), error.what());
    }
  }
  if (!settings.enabled && (settings.required || !settings.default_image.empty()))
    docker.refuse("enabled", "'required' and 'default_image' need Docker; remove them, or set enabled = true");
  return settings;
}

WarmStarts read_warm_starts(const Section& pool, const container::Settings& docker) {
  const Section warm = pool.section("warm");
  warm.allow_keys_of("pool.warm");
  const WarmStarts usual;
  WarmStarts starts{.git_limit = warm.size("git", usual.git_limit),
                    .cache_limit = warm.size("cache", usual.cache_limit),
                    .images = warm.texts("images", fault_in_image),
                    .image_limit = warm.size("image_limit", usual.image_limit),
                    .image_refresh = warm.duration("image_refresh", usual.image_refresh)};
  if (std::ranges::count(starts.images, "") != 0) warm.refuse("images", "an image has no name; remove it");
  if (!starts.images.empty() && (!docker.enabled || docker.pull == container::PullPolicy::never))
    warm.refuse("images", "'images' needs Docker, and a docker.pull other than \"never\"; change that, or remove it");
  if (starts.image_refresh < std::chrono::seconds(1))
    warm.refuse("image_refresh", "'image_refresh' must be a second at least; write image_refresh = \"6h\"");
  if (!starts.images.empty() && pool.has("slurm"))
    warm.refuse("images", "a Slurm pool's jobs run on other machines, where nothing pulls ahead; remove 'images'");
  return starts;
}

}  // namespace harrier::config
