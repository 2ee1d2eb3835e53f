#pragma once

#include "daemon/history/history_store.hpp"
#include "daemon/history/open_jobs.hpp"
#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {

/// Records the daemon's jobs and outages. No job waits for the database, and no fault of it reaches one.
class HistoryKeeper final : public ResourceManager {
 public:
  /// The pointers must outlive it.
  HistoryKeeper(const StateFolder* state, const Settings* settings)
      : state_(*state), settings_(*settings), open_(state->open_jobs()) {}

  /// For the one process that has the state folder's lock, until it is cancelled.
  Task<> keep();
  /// All that is out now.
  void note_outages(std::vector<Outage> present);

  Task<> run() override { co_return; }
  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override;
  void begin_job(const JobPlace& job) override;
  Task<> end_job(JobPlace job, bool lost) override;
  void fail_job(const JobPlace& job) override;

 private:
  bool records(const JobPlace& job) const { return job.record && settings_.config().history_limit != 0; }
  OpenJob opening_of(const JobPlace& job) const;
  void save_or_warn(const OpenJob& job);
  void queue(JobEntry job);
  void queue_ended_jobs();
  Task<> store_queue();
  void warn_once(const std::string& text);

  const StateFolder& state_;
  const Settings& settings_;
  OpenJobs open_;
  /// By id.
  std::map<std::string, OpenJob> running_;
  std::optional<std::vector<Outage>> outages_;
  HistoryBatch queue_;
  Notifier queued_;
  std::string last_warning_;
};

}  // namespace harrier::daemon
