#include <algorithm>
#include <array>

#include "daemon/resources/resource_manager.hpp"
#include "executors/host.hpp"
#include "link/supervisor.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// It may outlive a worker that was killed, while it tears the job down.
Task<> wait_for_supervisor(fs::path lock_file) {
  while (is_file(lock_file) && !try_lock_file(lock_file)) co_await sleep_for(20ms);
}

bool insists_on_same_paths(const config::Pool& pool) {
  return !pool.slurm && pool.confinement.same_paths.value_or(false);
}

bool insists_on_private_network(const config::Pool& pool) {
  return !pool.slurm && pool.confinement.private_network;
}

/// The first that the pool sets; empty if it sets none.
std::string_view key_for_root_in(const config::Pool& pool) {
  if (pool.slurm) return {};
  if (!pool.confinement.mounts.empty()) return "mount";
  if (!pool.grants.groups.empty()) return "groups";
  return pool.confinement.pin_cpus && pool.devices.count != 0 ? "isolation.pin_cpus" : "";
}

/// Withdraws the pools that insist on what the host cannot give, and clears what lost jobs have left.
class IsolationManager final : public ResourceManager {
 public:
  IsolationManager(const StateFolder* state, const Settings* settings, OnCapacityChange on_change)
      : records_(state->cleanup_records()), settings_(*settings), on_change_(std::move(on_change)) {}

  Task<> run() override {
    const Loop loop = co_await current_loop;
    TaskGroup tasks(loop);
    tasks.spawn(keep_trying());
    co_await tasks.run(keep_clearing());
  }

  Capacity capacity_for(const config::Pool& pool) const override {
    if (const std::string_view key = is_root() ? "" : key_for_root_in(pool); !key.empty())
      return {0, fmt::format("only a daemon that is root can give '{}'; run it as root, or remove the key", key),
              Capacity::Cause::fault};
    for (const Part& part : parts_) {
      if (!part.is_wanted_by(pool)) continue;
      if (!part.obstacle) return {0, fmt::format("trying isolation.{}", part.key)};
      if (part.obstacle->empty()) continue;
      return {
          0,
          fmt::format("this host cannot give isolation.{}: {}. Mend that, or remove the key", part.key, *part.obstacle),
          Capacity::Cause::fault};
    }
    return {};
  }

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override {
    assignment.confinement = job.pool.confinement;
    assignment.confinement.records_folder = records_;
  }

  Task<> end_job(JobPlace job, bool lost) override {
    Task<> waiting = wait_for_supervisor(job.folder.path() / link::supervisor_lock_file);
    co_await with_timeout(std::move(waiting), 30s);
    if (lost) co_await executors::clean_up_abandoned_jobs(records_, job.folder.path().string(), 10s);
  }

 private:
  struct Part {
    std::string_view key;
    bool (*is_wanted_by)(const config::Pool&);
    Task<std::string> (*find_obstacle)();
    /// Absent until it has been tried, and empty if the part can be had.
    std::optional<std::string> obstacle;
  };

  Task<> keep_clearing() const {
    for (;;) {
      co_await executors::clean_up_abandoned_jobs(records_, "", Duration());
      co_await sleep_for(5min);
    }
  }

  Task<> keep_trying() {
    for (;;) {
      for (Part& part : parts_) {
        const auto wants_it = [&part](const config::Pool* pool) { return part.is_wanted_by(*pool); };
        if (std::ranges::none_of(settings_.config().all_pools(), wants_it)) continue;
        const std::string obstacle = co_await part.find_obstacle();
        if (std::exchange(part.obstacle, obstacle) != obstacle) on_change_();
      }
      co_await settings_.changed.wait_for(1min);
    }
  }

  fs::path records_;
  const Settings& settings_;
  OnCapacityChange on_change_;
  std::array<Part, 2> parts_{{{"same_paths", insists_on_same_paths, executors::obstacle_to_same_paths},
                              {"private_network", insists_on_private_network, executors::obstacle_to_private_network}}};
};

}  // namespace

std::unique_ptr<ResourceManager> make_isolation_manager(const StateFolder* state, const Settings* settings,
                                                        OnCapacityChange on_change) {
  return std::make_unique<IsolationManager>(state, settings, std::move(on_change));
}

}  // namespace harrier::daemon
