#include "base/log.hpp"
#include "base/text/json.hpp"
#include "container/engine/engine_host.hpp"
#include "container/engine/sweep.hpp"
#include "daemon/resources/disk_floor.hpp"
#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// A worker locks its marker before it creates anything. What has no id is known as this folder's only by that marker.
bool is_left_by_lost_job(const StringMap& labels, const std::string& state_id, const fs::path& ended) {
  const fs::path runner = value_or_empty(labels, container::runner_label);
  const fs::path marker = container::engine_marker(runner);
  const std::string id = value_or_empty(labels, container::state_id_label);
  if (id.empty() ? !is_file(marker) : id != state_id) return false;
  return runner == ended || !is_file(marker) || try_lock_file(marker);
}

/// Watches the engines that pools require, and removes what lost jobs have left with them.
class DockerManager final : public ResourceManager {
 public:
  DockerManager(const StateFolder* state, const Settings* settings, OnCapacityChange on_change)
      : state_(*state), settings_(*settings), on_change_(std::move(on_change)) {}

  Task<> run() override {
    for (;;) {
      std::map<std::string, bool> is_required;
      for (const config::Pool* pool : settings_.config().all_pools()) {
        if (pool->docker.enabled) is_required[pool->docker.host] |= pool->docker.required;
      }
      bool needs_watching = false;
      for (const auto& [host, required] : is_required) {
        if (required || !swept_.contains(host)) co_await visit(host);
        needs_watching = needs_watching || required;
      }
      look_at_disks();
      co_await settings_.changed.wait_for(needs_watching || !shortages_.empty() ? 2s : 15s);
    }
  }

  Capacity capacity_for(const config::Pool& pool) const override {
    if (pool.docker.enabled && shortages_.contains(pool.docker.host))
      return {0, "Docker's data: " + shortages_.at(pool.docker.host), Capacity::Cause::fault};
    if (!pool.docker.required) return {};
    const auto trouble = troubles_.find(pool.docker.host);
    if (trouble == troubles_.end()) return {0, "waiting for the Docker engine's first answer"};
    return trouble->second.empty() ? Capacity() : Capacity{0, trouble->second, Capacity::Cause::fault};
  }

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override {
    // A host with no engine needs no file for it.
    if (job.pool.docker.enabled && value_or_empty(troubles_, job.pool.docker.host).empty()) state_.make_id();
    assignment.docker = {job.pool.docker,
                         {{std::string(container::state_label), state_.path().string()},
                          {std::string(container::state_id_label), state_.load_id()},
                          {std::string(container::runner_label), job.folder.path().string()}},
                         settings_.config().jobs.allow_daemons};
  }

  Task<> end_job(JobPlace job, bool /*lost*/) override {
    look_at_disks();
    if (!is_file(container::engine_marker(job.folder.path()))) co_return;
    swept_.erase(job.pool.docker.host);
    co_await with_timeout(visit(job.pool.docker.host, job.folder.path()), 2min);
  }

 private:
  void look_at_disks() {
    StringMap found;
    for (const auto& [host, folders] : data_folders_) {
      const std::string shortage = find_shortage(folders, settings_.config().disks.min_free);
      if (!shortage.empty()) found[host] = shortage;
    }
    if (std::exchange(shortages_, found) != found) on_change_();
  }

  /// The worker of `ended` is gone, though it may not have lost its lock yet.
  Task<> visit(std::string host, fs::path ended = {}) {
    std::string trouble;
    try {
      const Loop loop = co_await current_loop;
      TaskGroup tunnels(loop);
      const container::EngineAddress address = container::find_engine(host, settings_.environment().for_harrier);
      container::Engine engine(address, &tunnels);
      co_await tunnels.run(engine.greet());
      if (!address.socket.empty() && settings_.config().disks.min_free != 0 && !data_folders_.contains(host)) {
        std::vector<fs::path> folders = co_await find_data_folders(&engine);
        data_folders_[host] = std::move(folders);
      }
      if (!ended.empty() || !swept_.contains(host)) co_await tunnels.run(sweep(&engine, host, ended));
    } catch (const container::EngineDown& error) {
      trouble = error.what();
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
    if (troubles_.contains(host) && troubles_[host] == trouble) co_return;
    troubles_[host] = trouble;
    on_change_();
  }

  Task<> sweep(container::Engine* engine, std::string host, fs::path ended) {
    container::IsSpared is_spared = [&ended, id = state_.load_id()](const StringMap& labels) {
      return !is_left_by_lost_job(labels, id, ended);
    };
    const std::size_t count = co_await container::sweep_labelled(
        engine, fmt::format("{}={}", container::state_label, state_.path().string()), std::move(is_spared));
    if (count != 0) log_info("removed {} container(s), network(s) or volume(s) of lost jobs", count);
    swept_.insert(host);
  }

  const StateFolder& state_;
  const Settings& settings_;
  OnCapacityChange on_change_;
  /// By `docker.host`; empty for an engine that answers.
  StringMap troubles_;
  std::map<std::string, std::vector<fs::path>> data_folders_;
  StringMap shortages_;
  std::set<std::string> swept_;
};

}  // namespace

std::unique_ptr<ResourceManager> make_docker_manager(const StateFolder* state, const Settings* settings,
                                                     OnCapacityChange on_change) {
  return std::make_unique<DockerManager>(state, settings, std::move(on_change));
}

}  // namespace harrier::daemon
