#include "daemon/on_demand/runner_launcher.hpp"
#include "daemon/runners/runner.hpp"
#include "daemon/state/discard.hpp"

namespace harrier::daemon {
namespace {

class LocalLauncher final : public RunnerLauncher {
 public:
  LocalLauncher(const StateFolder* state, const Settings* settings, DeviceManager* devices, MakeRunner make_runner,
                const config::Pool& pool, const JitRecord& record)
      : state_(*state),
        settings_(*settings),
        devices_(*devices),
        make_runner_(std::move(make_runner)),
        folder_(state->jit_runner(record.name)),
        pool_(pool) {
    devices_.reserve(folder_.path(), pool.devices);
  }
  ~LocalLauncher() override { devices_.release(folder_.path()); }

  Task<> start(std::string jit_config, JitRecord* record) override {
    StoredRunner runner{
        .registration = protocol::parse_jit_config(jit_config), .pool = record->pool, .devices = pool_.devices.count};
    // The URL is how a runner is known to be a server's.
    if (runner.registration.github_url.empty() || !pool_.server.empty())
      runner.registration.github_url = protocol::GitHubUrl::parse(settings_.config().server_of(pool_).url).text;
    folder_.save_runner(runner);
    co_return;
  }

  Task<> run(JitRecord record) override {
    const std::optional<StoredRunner> stored = folder_.load_runner();
    if (!stored) co_return;
    runner_ = make_runner_(*stored, {.jobs = {.folder = folder_,
                                              .work_folder = state_.work_folder(record.slot),
                                              .is_lasting = true,
                                              .slot = record.slot},
                                     .give_up_in = {RunnerState::version_refused}});
    co_await runner_->run();
    if (const RunnerStatus last = runner_->status(); last.state == RunnerState::version_refused)
      throw protocol::ServiceError(protocol::ServiceError::Kind::version_refused, last.reason);
  }

  Task<> clear(JitRecord record) override {
    if (pool_.ephemeral) co_await empty_work_folder(state_.work_folder(record.slot));
  }

  std::optional<SteadyClock::time_point> ready_since() const override { return made_at_; }
  bool has_taken_a_job() const override { return runner_ && (runner_->has_run_a_job() || runner_->status().job); }
  RunnerStatus status() const override {
    return runner_ ? runner_->status() : RunnerStatus{.state = RunnerState::connecting};
  }

 private:
  const StateFolder& state_;
  const Settings& settings_;
  DeviceManager& devices_;
  MakeRunner make_runner_;
  RunnerFolder folder_;
  config::Pool pool_;
  SteadyClock::time_point made_at_ = SteadyClock::now();
  std::unique_ptr<Runner> runner_;
};

}  // namespace

std::unique_ptr<RunnerLauncher> make_local_launcher(const StateFolder* state, const Settings* settings,
                                                    DeviceManager* devices, MakeRunner make_runner,
                                                    const config::Pool& pool, const JitRecord& record) {
  return std::make_unique<LocalLauncher>(state, settings, devices, std::move(make_runner), pool, record);
}

}  // namespace harrier::daemon
