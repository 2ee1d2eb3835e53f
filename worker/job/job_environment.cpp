#include "worker/job/job_environment.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/os/host.hpp"
#include "container/engine/client_config.hpp"

namespace harrier::worker {

std::string JobEnvironment::search_path(std::string_view base) const {
  std::string path = join(added_paths_, platform().list_separator);
  if (!path.empty() && !base.empty()) path += platform().list_separator;
  return path.append(base);
}

void JobEnvironment::adopt_user(const link::Placement& placement) {
  for (const auto& [name, value] : placement.profile) {
    // One that differs from the service's is the operator's, from `.env`.
    const std::string given = host_variable(name);
    if (given.empty() || given == environment_variable(name.c_str())) set_host_variable(name, value);
  }
  if (placement.user.empty()) return;
  host_variables_["HOME"] = placement.home.string();
  host_variables_["USER"] = host_variables_["LOGNAME"] = placement.user;
  // These name the daemon's own places.
  std::erase_if(host_variables_, [](const auto& variable) {
    return variable.first.starts_with("XDG_") || variable.first.starts_with("SUDO_");
  });
}

void JobEnvironment::set_path_variable(const std::string& name, const fs::path& on_host, const fs::path& in_container) {
  set_host_variable(name, on_host.string());
  container_variables_[name] = in_container.string();
}

void JobEnvironment::add_cache(const fs::path& folder, const fs::path& in_container) {
  container_mounts_.push_back({folder.string(), in_container.string()});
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
  std::vector<std::string> folders = split_list(host_variable("PATH"), platform().list_separator);
  const auto is_next = [&next](const std::string& each) { return fs::path(each) / "" == next / ""; };
  folders.insert(std::ranges::find_if(folders, is_next), folder.string());
  host_variables_["PATH"] = join(folders, platform().list_separator);
}

void JobEnvironment::add_to_path(const std::vector<std::string>& folders) {
  if (folders.empty()) return;
  const std::vector<std::string> earlier = std::exchange(added_paths_, {});
  std::unordered_set<std::string_view> seen;
  const auto is_new = [&seen](const std::string& folder) { return seen.insert(folder).second; };
  std::copy_if(folders.rbegin(), folders.rend(), std::back_inserter(added_paths_), is_new);
  std::ranges::copy_if(earlier, std::back_inserter(added_paths_), is_new);
}

}  // namespace harrier::worker
