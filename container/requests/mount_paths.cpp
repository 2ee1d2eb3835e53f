// The engine sees the host's files, and a job its own /tmp and work folder. Every path that a request mounts is moved
// here.
#include <algorithm>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "container/requests/passthrough.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {
namespace {

/// A bind mount, by either form of request.
struct Bound {
  /// As the job sees it, with no link in it.
  fs::path source;
  fs::path target;
  bool read_only = false;
  /// False if mounts below it are left out, or if one more would spread to the host.
  bool takes_submounts = true;
};

fs::path real_path_of(const std::string& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(path, error);
  if (error) real = fs::path(path).lexically_normal();
  return real.has_filename() ? real : real.parent_path();
}

Bound bound_by_text(const std::vector<std::string_view>& parts) {
  const std::string_view options = parts.size() > 2 ? parts[2] : "";
  return {real_path_of(std::string(parts[0])), parts[1], std::ranges::count(split_list(options), "ro") != 0,
          !contains(options, "shared")};
}

Bound bound_by_fields(const Json& mount) {
  const Json& options = json_object(mount, "BindOptions");
  return {real_path_of(json_string(mount, "Source")), json_string(mount, "Target"), json_bool(mount, "ReadOnly"),
          !contains(json_string(options, "Propagation"), "shared") && !json_bool(options, "NonRecursive")};
}

/// If the mount holds `place`, the container gets `on_host` there.
void mount_below(Json& host_config, const Bound& bound, const fs::path& place, const fs::path& on_host) {
  if (bound.source == place || !is_within(place, bound.source)) return;
  add_mount(host_config, on_host.string(),
            (bound.target / place.lexically_relative(bound.source)).lexically_normal().string(), bound.read_only);
}

std::string replace_path(std::string text, const std::string& from, const std::string& to) {
  constexpr std::string_view openers = "\"=:";
  constexpr std::string_view closers = "\"/:,";
  for (std::size_t at = text.find(from, 1); at != std::string::npos; at = text.find(from, at + 1)) {
    const std::size_t end = at + from.size();
    if (contains(openers, text.substr(at - 1, 1)) && end < text.size() && contains(closers, text.substr(end, 1)))
      text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace

std::string Passthrough::host_path(const std::string& path) const {
  if (!path.starts_with('/')) return path;
  const fs::path real = real_path_of(path);
  const bool is_engine = real == engine_socket || real == "/run/docker.sock" || path == "/var/run/docker.sock";
  if (!proxy_socket.empty() && (is_engine || real == proxy_socket)) return proxy_socket.string();
  for (const PrivateFolder& folder : private_folders) {
    const auto holds_it = [&real](const fs::path& entry) { return is_within(real, entry); };
    if (!is_within(real, folder.path)) continue;
    if (std::ranges::any_of(folder.shared, holds_it)) return real.string();
    const fs::path rest = real.lexically_relative(folder.path);
    return (rest == "." ? folder.on_host : folder.on_host / rest).string();
  }
  // A link of the job's that leads out of its folders is not there for the engine to follow.
  const auto begins_it = [&path](const PrivateFolder& folder) { return is_within(path, folder.path); };
  return std::ranges::any_of(private_folders, begins_it) || contains(path, "/../") ? real.string() : path;
}

bool Passthrough::is_read_only(const fs::path& path) const {
  const auto holds_it = [&path](const PrivateFolder& folder) { return is_within(path, folder.path); };
  const auto nearest = std::ranges::find_if(private_folders, holds_it);
  return nearest != private_folders.end() && nearest->read_only;
}

void Passthrough::move_driver_options(Json& options) const {
  if (const std::string device = json_string(options, "device"); device.starts_with('/')) {
    if (is_read_only(real_path_of(device))) set_field(options, "o", json_string(options, "o", "bind") + ",ro");
    set_field(options, "device", host_path(device));
  }
  if (json_string(options, "type") != "overlay") return;
  std::vector<std::string> settings = split_list(json_string(options, "o"));
  for (std::string& setting : settings) {
    const auto pair = split_once(setting, "=");
    if (!pair || !pair->first.ends_with("dir")) continue;
    if (pair->first != "lowerdir" && is_read_only(real_path_of(std::string(pair->second))))
      throw Error("{} is mounted read-only for this job, so an overlay cannot write there.", pair->second);
    std::vector<std::string> folders = split_list(pair->second, ":");
    for (std::string& folder : folders) folder = host_path(folder);
    setting = std::string(pair->first) + '=' + join(folders, ":");
  }
  set_field(options, "o", join(settings, ","));
}

std::string Passthrough::show_jobs_paths(std::string text) const {
  if (!proxy_socket.empty()) text = replace_path(std::move(text), proxy_socket.string(), "/var/run/docker.sock");
  for (const PrivateFolder& folder : private_folders)
    text = replace_path(std::move(text), folder.on_host.string(), folder.path.string());
  return text;
}

void Passthrough::move_mounts(Json& host_config, bool restarts) const {
  std::vector<Bound> bounds;
  const auto move = [&](const std::string& source) {
    const std::string moved = host_path(source);
    return restarts && moved == proxy_socket && !engine_socket.empty() ? engine_socket.string() : moved;
  };
  if (!json_array(host_config, "Binds").empty()) {
    for (Json& bind : array_field(host_config, "Binds")) {
      const std::string text = json_text(bind);
      const std::vector<std::string_view> parts = split(text, ':');
      if (parts.size() < 2 || !text.starts_with('/')) continue;
      bounds.push_back(bound_by_text(parts));
      std::string rest = text.substr(parts[0].size());
      if (is_read_only(bounds.back().source)) {
        std::vector<std::string> options = split_list(parts.size() > 2 ? parts[2] : "");
        std::erase_if(options, [](const std::string& option) { return option == "rw" || option == "ro"; });
        options.emplace_back("ro");
        rest = fmt::format(":{}:{}", parts[1], join(options, ","));
      }
      bind = move(std::string(parts[0])) + rest;
    }
  }
  if (!json_array(host_config, "Mounts").empty()) {
    for (Json& mount : array_field(host_config, "Mounts")) {
      if (!json_object(json_object(json_object(mount, "VolumeOptions"), "DriverConfig"), "Options").empty())
        move_driver_options(
            object_field(object_field(object_field(mount, "VolumeOptions"), "DriverConfig"), "Options"));
      if (json_string(mount, "Type") != "bind" || !json_string(mount, "Source").starts_with('/')) continue;
      bounds.push_back(bound_by_fields(mount));
      if (is_read_only(bounds.back().source)) set_field(mount, "ReadOnly", true);
      set_field(mount, "Source", move(json_string(mount, "Source")));
    }
  }
  if (restarts) return;
  std::erase_if(bounds, [](const Bound& bound) { return !bound.takes_submounts; });
  for (const Bound& bound : bounds) {
    if (!proxy_socket.empty() && !engine_socket.empty()) mount_below(host_config, bound, engine_socket, proxy_socket);
  }
  for (const PrivateFolder& folder : private_folders) {
    // `--ipc=host` is for sharing memory with the step, and must not leave files on the host.
    if (folder.path.filename() == "shm" && json_string(host_config, "IpcMode") == "host")
      add_mount(host_config, folder.on_host.string(), "/dev/shm", false);
    for (Bound bound : bounds) {
      bound.read_only = bound.read_only || folder.read_only;
      // The engine would find the host's folder below a parent of the job's.
      mount_below(host_config, bound, folder.path, folder.on_host);
      if (!is_within(folder.path, bound.source)) continue;
      // And it sees only the places where the job has the shared entries mounted.
      for (const fs::path& entry : folder.shared) {
        std::error_code missing;
        if (fs::exists(entry, missing) && !fs::is_symlink(entry, missing))
          mount_below(host_config, bound, entry, entry);
      }
    }
  }
}

}  // namespace harrier::container
