#include <sys/stat.h>
#include <sys/un.h>

#include "base/crypto/crypto.hpp"
#include "base/os/local_socket.hpp"
#include "container/engine/socket_proxy.hpp"
#include "executors/docker/docker_executor.hpp"
#include "executors/linux/sandbox/ownership.hpp"
#include "worker/resources/job_isolation.hpp"

namespace harrier::worker {
namespace {

class EngineResource final : public JobResource {
 public:
  EngineResource(const Loop& loop, JobIsolation* isolation) : isolation_(*isolation), proxy_(loop) {}

  Task<> provide(JobState* job, StepLog*) override {
    container::JobEngine& engine = job->engine;
    if (engine.socket().empty() || !engine.settings().step_access) co_return;
    // A client cannot reach a socket by a longer path than its address holds.
    socket_ = job->folders.work / "_docker.sock";
    const bool fits = socket_.string().size() < sizeof sockaddr_un().sun_path;
    if (!fits) socket_ = "/tmp/.harrier-docker-" + make_uuid();
    Fd listening = listen_locally(socket_);
    // For whichever user a container has, where the folder above keeps others out.
    if (fits || !engine.passthrough.private_folders.empty()) ::chmod(socket_.c_str(), 0666);
    engine.passthrough.engine_socket = engine.socket();
    engine.passthrough.proxy_socket = engine.passthrough.host_path(socket_);
    job->runner_environment["DOCKER_HOST"] = "unix://" + socket_.string();
    job->runner_environment.erase("DOCKER_CONTEXT");
    // `sudo docker` drops the variable.
    isolation_.cover(engine.socket(), socket_);
    proxy_.spawn_isolated("the Docker socket's proxy",
                          container::serve_socket_proxy(std::move(listening), &engine, job->own_folders));
    co_return;
  }

  Task<> take_back(JobState* job, StepLog* log) override {
    proxy_.cancel();
    co_await proxy_.join();
    if (!socket_.empty()) remove_tree(socket_);
    co_await clean_up_after_containers(job, log);
  }

 private:
  JobIsolation& isolation_;
  fs::path socket_;
  TaskGroup proxy_;
};

Task<> give_files_back(JobState* job) {
  if (!is_root()) {
    for (const fs::path& folder : job->own_folders)
      co_await executors::give_back_through_engine(&job->engine, job->assignment.spool_folder / "helper", folder);
    co_return;
  }
  Task<> giving = run_blocking([job](const std::stop_token&) {
    const FileAccess own_rights;
    struct stat work{};
    if (::stat(job->folders.work.c_str(), &work) != 0) return;
    for (const fs::path& folder : job->own_folders) executors::give_tree(folder.c_str(), work.st_uid, work.st_gid);
  });
  co_await std::move(giving);
}

Task<> remove_from_engine(JobState* job, StepLog* log) {
  co_await job->engine.connect();
  const std::size_t count = co_await job->engine.remove_all();
  if (count != 0)
    log->write(fmt::format("Removed {} container(s), network(s) or volume(s) that were left behind", count));
}

}  // namespace

Task<> clean_up_after_containers(JobState* job, StepLog* log) {
  if (!job->engine.is_used()) co_return;
  co_await finally(remove_from_engine(job, log), give_files_back(job));
  job->engine.forget_use();
}

std::unique_ptr<JobResource> make_engine_resource(const Loop& loop, JobIsolation* isolation) {
  return std::make_unique<EngineResource>(loop, isolation);
}

}  // namespace harrier::worker
