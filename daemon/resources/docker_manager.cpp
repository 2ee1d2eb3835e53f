#include "base/log.hpp"
#include "container/engine/engine_host.hpp"
#include "container/engine/sweep.hpp"
#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// A worker locks its marker before it creates anything.
bool has_living_worker(const StringMap& labels) {
  const fs::path marker = container::engine_marker(value_or_empty(labels, container::runner_label));
  return is_file(marker) && !try_lock_file(marker);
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
      co_await settings_.changed.wait_for(needs_watching ? Duration(2s) : Duration(30s));
    }
  }

  Capacity capacity_for(const config::Pool& pool) const override {
    if (!pool.docker.required) return {};
    const auto trouble = troubles_.find(pool.docker.host);
    if (trouble == troubles_.end()) return {0, "waiting for the Docker engine's first answer"};
    return trouble->second.empty() ? Capacity() : Capacity{0, trouble->second, Capacity::Cause::fault};
  }

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override {
    assignment.docker = {job.pool.docker,
                         {{std::string(container::state_label), state_.path()},
                          {std::string(container::runner_label), job.folder.path()}},
                         settings_.config().jobs.allow_daemons};
  }

  Task<> end_job(JobPlace job, bool /*lost*/) override {
    if (!is_file(container::engine_marker(job.folder.path()))) co_return;
    swept_.erase(job.pool.docker.host);
    co_await with_timeout(visit(job.pool.docker.host, job.folder.path()), 2min);
  }

 private:
  /// The worker of `ended` is gone, though it may not have lost its lock yet.
  Task<> visit(std::string host, fs::path ended = {}) {
    std::string trouble;
    try {
      const Loop loop = co_await current_loop;
      TaskGroup tunnels(loop);
      container::Engine engine(container::find_engine(host, settings_.environment().for_harrier), &tunnels);
      co_await tunnels.run(engine.greet());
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
    container::IsSpared is_spared = [&ended](const StringMap& labels) {
      return value_or_empty(labels, container::runner_label) != ended && has_living_worker(labels);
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
  std::set<std::string> swept_;
};

}  // namespace

std::unique_ptr<ResourceManager> make_docker_manager(const StateFolder* state, const Settings* settings,
                                                     OnCapacityChange on_change) {
  return std::make_unique<DockerManager>(state, settings, std::move(on_change));
}

}  // namespace harrier::daemon
