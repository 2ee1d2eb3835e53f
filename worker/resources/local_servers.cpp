#include "worker/resources/local_servers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/ports.hpp"
#include "base/os/process.hpp"

namespace harrier::worker {
namespace {

/// `-nolisten local` turns off the abstract socket, which leaves the one in /tmp. Only root's server makes that folder.
constexpr std::string_view xvfb_wrapper = R"(#!/bin/sh
mkdir -p -m 1777 /tmp/.X11-unix
exec PROGRAM "$@" -nolisten local
)";

void give_sccache_a_server(bool has_private_tmp, JobEnvironment& environment) {
  const StringMap& variables = environment.host_variables();
  if (variables.contains("SCCACHE_SERVER_PORT") || variables.contains("SCCACHE_SERVER_UDS")) return;
  // Newer versions prefer the socket, so they also stay apart where a workflow sets the port.
  if (has_private_tmp) environment.offer_variable("SCCACHE_SERVER_UDS", "/tmp/sccache.sock");
  const Fd free_port = listen_on({.address = "127.0.0.1"});
  environment.offer_variable("SCCACHE_SERVER_PORT", std::to_string(own_endpoint(free_port.get()).port));
}

void give_xvfb_a_socket(const JobFolders& folders, JobEnvironment& environment) {
  const std::optional<fs::path> program = find_program("Xvfb", environment.host_variable("PATH"));
  if (!program) return;
  const fs::path folder = folders.support / "bin";
  const std::string quoted = '\'' + replace_all(program->string(), "'", R"('\'')") + '\'';
  make_directories(folder);
  write_file(folder / "Xvfb", replace_all(xvfb_wrapper, "PROGRAM", quoted), 0755);
  environment.insert_in_path(folder, program->parent_path());
}

}  // namespace

void keep_local_servers_apart(const std::vector<container::PrivateFolder>& private_folders, const JobFolders& folders,
                              JobEnvironment& environment) {
  if (private_folders.empty()) return;
  const auto tmp = std::ranges::find(private_folders, fs::weakly_canonical("/tmp"), &container::PrivateFolder::path);
  const bool has_private_tmp = tmp != private_folders.end();
  try {
    if (has_private_tmp && std::ranges::count(tmp->shared, tmp->path / ".X11-unix") == 0)
      give_xvfb_a_socket(folders, environment);
    give_sccache_a_server(has_private_tmp, environment);
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
}

}  // namespace harrier::worker
