#include "worker/job/job_environment.hpp"

#include <algorithm>

#include "container/engine/client_config.hpp"

namespace harrier::worker {

std::string JobEnvironment::search_path(std::string_view base) const {
  std::string path = join(added_paths_, ":");
  if (!path.empty() && !base.empty()) path += ':';
  return path.append(base);
}

void JobEnvironment::adopt_user(const std::string& name, const fs::path& home) {
  host_variables_["HOME"] = home;
  host_variables_["USER"] = host_variables_["LOGNAME"] = name;
  // These name the daemon's own places.
  std::erase_if(host_variables_, [](const auto& variable) {
    return variable.first.starts_with("XDG_") || variable.first.starts_with("SUDO_");
  });
}

void JobEnvironment::set_path_variable(const std::string& name, const fs::path& on_host, const fs::path& in_container) {
  host_variables_[name] = on_host;
  container_variables_[name] = in_container;
}

void JobEnvironment::add_cache(const fs::path& folder, const fs::path& in_container) {
  container_mounts_.push_back({folder, in_container});
  own_folders_.push_back(folder);
}

void JobEnvironment::use_docker_socket(const fs::path& socket, std::string engine_address, bool is_default) {
  host_variables_["DOCKER_HOST"] = "unix://" + socket.string();
  for (const char* name : {"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"})
    host_variables_.erase(name);
  engine_address_ = std::move(engine_address);
  is_docker_proxy_default_ = is_default;
}

void JobEnvironment::make_way_for_docker_context(StringMap& variables) const {
  if (engine_address_.empty() || value_or_empty(variables, "DOCKER_HOST") != host_variable("DOCKER_HOST")) return;
  if (is_docker_proxy_default_ || container::follows_context_elsewhere(variables, engine_address_))
    variables.erase("DOCKER_HOST");
}

void JobEnvironment::insert_in_path(const fs::path& folder, const fs::path& next) {
  std::vector<std::string> folders = split_list(host_variable("PATH"), ":");
  const auto is_next = [&next](const std::string& each) { return fs::path(each) / "" == next / ""; };
  folders.insert(std::ranges::find_if(folders, is_next), folder);
  host_variables_["PATH"] = join(folders, ":");
}

void JobEnvironment::add_to_path(const std::string& folder) {
  std::erase(added_paths_, folder);
  added_paths_.insert(added_paths_.begin(), folder);
}

}  // namespace harrier::worker
