#include "worker/resources/job_engine.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/os/local_socket.hpp"
#include "container/engine/socket_proxy.hpp"
#include "executors/docker/docker_executor.hpp"

namespace harrier::worker {
namespace {

/// A client cannot reach a socket by a longer path than its address holds.
constexpr std::size_t longest_socket_path = 107;

}  // namespace

Task<> EngineResource::provide(StepLog*) {
  if (engine_.socket().empty() || !engine_.settings().step_access) co_return;
  socket_ = job_.folders.work / "_docker.sock";
  const bool fits = socket_.string().size() <= longest_socket_path;
  if (!fits) socket_ = "/tmp/.harrier-docker-" + make_uuid();
  Fd listening = listen_locally(socket_);
  // For whichever user a container has, where the folder above keeps others out.
  std::error_code ignored;
  if (fits || !engine_.passthrough.private_folders.empty()) fs::permissions(socket_, fs::perms{0666}, ignored);
  engine_.passthrough.engine_socket = engine_.socket();
  engine_.passthrough.proxy_socket = engine_.passthrough.host_path(socket_);
  environment_.use_docker_socket(socket_);
  try {
    // `sudo docker` drops the variable.
    sandbox_.cover_socket(engine_.socket(), socket_);
  } catch (const Error& error) {
    log_debug("the Docker socket is not covered: {}", error.what());
  }
  proxy_.spawn_isolated("the Docker socket's proxy",
                        container::serve_socket_proxy(std::move(listening), &engine_, environment_.own_folders()));
}

Task<> EngineResource::take_back(StepLog* log) {
  proxy_.cancel();
  co_await proxy_.join();
  if (!socket_.empty()) remove_tree(socket_);
  co_await clean_up_after_containers(log);
}

Task<> EngineResource::clean_up_after_containers(StepLog* log) {
  if (!engine_.is_used()) co_return;
  co_await finally(remove_from_engine(log), give_files_back());
  engine_.forget_use();
}

Task<> EngineResource::remove_from_engine(StepLog* log) {
  co_await engine_.connect();
  const std::size_t count = co_await engine_.remove_all();
  if (count != 0)
    log->write(fmt::format("Removed {} container(s), network(s) or volume(s) that were left behind", count));
}

Task<> EngineResource::give_files_back() {
  if (!is_root()) {
    for (const fs::path& folder : environment_.own_folders())
      co_await executors::give_back_through_engine(&engine_, job_.assignment.spool_folder / "helper", folder);
    co_return;
  }
  Task<> giving = run_blocking([this](const std::stop_token&) {
    const FileAccess own_rights;
    const std::optional<FileOwner> job_user = owner_of(job_.folders.work);
    if (!job_user) return;
    for (const fs::path& folder : environment_.own_folders()) sandbox_.give_files(folder, *job_user);
  });
  co_await std::move(giving);
}

}  // namespace harrier::worker
