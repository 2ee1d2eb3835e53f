#include "worker/resources/job_engine.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/local_socket.hpp"
#include "container/engine/sweep.hpp"
#include "container/proxy/socket_proxy.hpp"
#include "container/view/published_ports.hpp"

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
  if (engine_.host().socket().empty() && !engine_.host().address().starts_with("tcp://")) co_return;
  proxy_.spawn_isolated("the ports of containers", engine_.published().watch());
  if (!engine_.settings().step_access) co_return;
  socket_ = job_.folders.closed / "_docker.sock";
  const bool fits = socket_.string().size() <= longest_socket_path;
  if (!fits) socket_ = "/tmp/.harrier-docker-" + make_uuid();
  Fd listening = listen_locally(socket_);
  // For whichever user a container has, where the folder above keeps others out.
  std::error_code ignored;
  if (fits || engine_.passthrough.host_path(socket_.string()) != socket_)
    fs::permissions(socket_, fs::perms{0666}, ignored);
  engine_.passthrough.engine_socket = engine_.host().socket();
  engine_.passthrough.proxy_socket = engine_.passthrough.host_path(socket_.string());
  bool is_default = false;
  try {
    // `sudo docker` drops the variable.
    supervisor_.cover_engine_socket(pin_folder(socket_));
    is_default = fs::canonical("/var/run/docker.sock", ignored) == engine_.host().socket();
  } catch (const Error& error) {
    log_debug("the Docker socket is not covered: {}", error.what());
  }
  environment_.use_docker_socket(socket_, engine_.host().address(), is_default);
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
  // Otherwise the next job looks again whether they are still mounted.
  if (deployed_mounts_.empty()) engine_.forget_use();
}

Task<> EngineResource::remove_from_engine(StepLog* log) {
  co_await engine_.connect();
  co_await note_deployed_mounts();
  const std::size_t count = co_await engine_.remove_all();
  if (count != 0)
    log->write(fmt::format("Removed {} container(s), network(s) or volume(s) that were left behind", count));
}

Task<> EngineResource::note_deployed_mounts() {
  std::vector<fs::path> folders{job_.assignment.work_folder};
  for (const link::CacheFolder& cache : job_.assignment.caches) folders.push_back(cache.path);
  deployed_mounts_ = co_await container::deployed_mounts(&engine_.engine(), folders);
  engine_.host().note_mounted(deployed_mounts_);
}

Task<> EngineResource::give_files_back() {
  if (job_.placement.is_privileged) {
    co_await supervisor_.give_files_back();
    co_return;
  }
  // The helper cannot tell whose files must stay.
  if (!deployed_mounts_.empty()) co_return;
  const executors::StepHelper helper = step_helper_of(job_, &supervisor_);
  for (const fs::path& folder : environment_.own_folders())
    co_await executors::give_back_through_engine(&engine_, helper, folder);
}

}  // namespace harrier::worker
