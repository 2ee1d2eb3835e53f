#include "worker/resources/job_engine.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/local_socket.hpp"
#include "container/engine/socket_proxy.hpp"

namespace harrier::worker {
namespace {

/// A client cannot reach a socket by a longer path than its address holds.
constexpr std::size_t longest_socket_path = 107;

}  // namespace

executors::StepHelper step_helper_of(const JobInputs& job, link::Supervisor* supervisor) {
  return {job.assignment.spool_folder / link::step_helper_folder,
          [supervisor] { return supervisor->install_step_helper(); }};
}

Task<> EngineResource::provide(StepLog*) {
  if (engine_.host().socket().empty() || !engine_.settings().step_access) co_return;
  socket_ = job_.folders.closed / "_docker.sock";
  const bool fits = socket_.string().size() <= longest_socket_path;
  if (!fits) socket_ = "/tmp/.harrier-docker-" + make_uuid();
  Fd listening = listen_locally(socket_);
  // For whichever user a container has, where the folder above keeps others out.
  std::error_code ignored;
  if (fits || engine_.passthrough.host_path(socket_) != socket_) fs::permissions(socket_, fs::perms{0666}, ignored);
  engine_.passthrough.engine_socket = engine_.host().socket();
  engine_.passthrough.proxy_socket = engine_.passthrough.host_path(socket_);
  environment_.use_docker_socket(socket_);
  try {
    // `sudo docker` drops the variable.
    supervisor_.cover_engine_socket(pin_folder(socket_));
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
  if (job_.placement.is_privileged) {
    co_await supervisor_.give_files_back();
    co_return;
  }
  const executors::StepHelper helper = step_helper_of(job_, &supervisor_);
  for (const fs::path& folder : environment_.own_folders())
    co_await executors::give_back_through_engine(&engine_, helper, folder);
}

}  // namespace harrier::worker
