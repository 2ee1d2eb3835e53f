#pragma once

#include "container/engine/engine_host.hpp"
#include "daemon/jobs/job_totals.hpp"
#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {

/// Pulls the images that pools list, and removes those that Harrier has pulled when they take too much room.
class WarmImages final : public ResourceManager {
 public:
  /// All must outlive it.
  WarmImages(const StateFolder* state, const Settings* settings, TotalsByPool* totals)
      : state_(*state), settings_(*settings), totals_(*totals) {}

  /// Until it is cancelled. Only the daemon does this.
  Task<> keep();

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override;
  void begin_job(const JobPlace& job) override { busy_[job.folder.path()] = {job.pool.name, job.pool.docker.host}; }
  Task<> end_job(JobPlace job, bool lost) override;

 private:
  struct RunningJob {
    std::string pool;
    std::string engine;
  };

  Task<> wait_for_news();
  Task<> visit(config::Pool pool);
  Task<> look_after(const config::Pool* pool, container::EngineHost* host);
  Task<> pull(const config::Pool* pool, std::string name, container::Engine* engine, container::EngineHost* host);
  Task<> measure(std::string host, container::Engine* engine);
  Task<> make_room(const config::Pool* pool, container::Engine* engine, std::vector<fs::path> data_folders);
  /// False if a container has it.
  Task<bool> remove(PulledImage image, container::Engine* engine);
  void note(const config::Pool& pool, const container::ImageUse& use, bool is_by_job);
  void forget(const PulledImage& image);
  void save() const;
  bool is_busy(std::string RunningJob::* member, const std::string& value) const;

  const StateFolder& state_;
  const Settings& settings_;
  TotalsByPool& totals_;
  bool is_kept_ = false;
  /// One that a newer has replaced has no name.
  std::vector<PulledImage> pulled_;
  /// By engine and name.
  std::map<std::pair<std::string, std::string>, SteadyClock::time_point> next_pulls_;
  std::map<fs::path, RunningJob> busy_;
  Notifier job_ended_;
};

}  // namespace harrier::daemon
