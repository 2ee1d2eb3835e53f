#include "daemon/runner_host.hpp"

#include "base/log.hpp"
#include "daemon/jobs/worker_launcher.hpp"

namespace harrier::daemon {
namespace {

Task<> keep_running(ResourceManager* manager) {
  for (;;) {
    try {
      co_await manager->run();
    } catch (const Error& error) {
      log_error("{}", error.what());
    }
    co_await sleep_for(std::chrono::seconds(30));
  }
}

StateFolder create_state_folder(const fs::path& path, const fs::path& work_disk) {
  StateFolder state(path, work_disk);
  make_directories(state.path());
  return state;
}

}  // namespace

RunnerHost::RunnerHost(const Loop& loop, const fs::path& state_dir, config::Config config, ReadSettings read_settings)
    : state(create_state_folder(state_dir, config.work_disk)),
      settings(read_settings(std::move(config), state.path())),
      connections(loop, &state, &settings),
      history(&state, &settings),
      devices(loop, &state, &settings, reconsider_intake()),
      health(loop, &settings, reconsider_intake()),
      warm_copies(&state, &settings),
      warm_images(&state, &settings, &job_totals),
      loop_(loop),
      read_settings_(read_settings),
      isolation_(make_isolation_manager(&state, &settings, reconsider_intake())),
      docker_(make_docker_manager(&state, &settings, reconsider_intake())),
      disks_(make_disk_manager(&state, &settings, reconsider_intake())),
      spares_(loop, &settings),
      managers_{isolation_.get(), &history,     docker_.get(), &devices, disks_.get(),
                &warm_copies,     &warm_images, &spares_,      &health},
      intake(&state, &settings, {managers_.begin(), managers_.end()}) {}

OnCapacityChange RunnerHost::reconsider_intake() {
  return [this] { intake.reconsider(); };
}

Task<> RunnerHost::configure(config::Config config) {
  Settings::Values fresh = read_settings_(std::move(config), state.path());
  co_await devices.examine(&fresh.config);
  settings.replace(std::move(fresh));
  connections.versions().changed.notify_all();
  intake.reconsider();
}

Task<> RunnerHost::run() {
  TaskGroup tasks(loop_);
  for (ResourceManager* manager : managers_) tasks.spawn(keep_running(manager));
  tasks.spawn(connections.versions().run());
  co_await tasks.join();
}

MakeRunner RunnerHost::runner_maker() {
  return [this](StoredRunner stored, RunnerOptions options) {
    auto launcher = std::make_unique<WorkerLauncher>(loop_, &state, &settings, &users, &health, &spares_, managers_,
                                                     &job_totals, &running_jobs, stored, options.jobs);
    return std::make_unique<Runner>(loop_, &connections, &intake, std::move(launcher), std::move(stored),
                                    std::move(options));
  };
}

}  // namespace harrier::daemon
