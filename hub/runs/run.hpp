#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/async/async.hpp"
#include "hub/runs/event_log.hpp"
#include "hub/runs/transcript.hpp"
#include "hub/store/storage.hpp"
#include "planner/planned_job.hpp"

namespace harrier::hub {

struct Blob;
struct Timeline;

struct Commit {
  fs::path git_folder;
  std::string sha;
};

/// A job's or artifact's id is its run's times this, plus its number in the run.
inline constexpr std::int64_t ids_per_run = 100'000;

struct Artifact {
  std::int64_t id = 0;
  std::string name;
  /// Of the job that uploaded it.
  std::string job_id;
  std::string mime_type;
  std::uint64_t size = 0;
  std::string digest;
  std::string created_at;
  /// Its place is kept, so that its id is not used again.
  bool deleted = false;
};

/// A workflow run in progress.
struct Run {
  Run(std::int64_t run_id, fs::path run_folder)
      : id(run_id), folder(std::move(run_folder)), events(folder / "events", [this] { changed.notify_all(); }) {}

  std::int64_t id;
  fs::path folder;
  Notifier changed;
  EventLog events;
  bool finished = false;

  planner::RunKey key = 0;
  std::string plan_id;
  /// `github.token`, and `secrets.GITHUB_TOKEN`.
  std::string github_token;
  std::string token_secret;
  std::int64_t job_count = 0;

  std::string repository;
  /// The path of its file there.
  std::string workflow;
  std::string ref;
  std::string sha;
  WallTime created_at = WallClock::now();
  std::string default_branch;
  /// The repository as this run sees it; nothing if it came with no commit.
  std::optional<TemporaryPath> git_folder;
  /// The actions that its jobs have resolved, by "owner/repo@ref" and "owner/repo@sha", the name in lower case.
  std::map<std::string, Commit> resolved;

  std::vector<Artifact> artifacts;
};

/// A job from when it is queued until it has ended.
struct Job {
  enum class State { queued, offered, running, finished };

  struct Cancellation {
    std::string reason;
    /// How long its runner has, and so when the job ends whatever the runner does.
    Duration grace;
    SteadyClock::time_point deadline;
  };

  std::string id;
  planner::JobKey key = 0;
  /// Its place in the run, from 1.
  std::int64_t number = 0;
  std::shared_ptr<Run> run;
  std::shared_ptr<const planner::PlannedJob> plan;
  State state = State::queued;
  /// Wakes the task that watches its deadlines.
  Notifier changed;

  /// The runner that it is offered to or runs on.
  std::int64_t runner_id = 0;
  /// Set once it runs.
  std::string runner_name;
  /// The scale set that has acquired it, if any, and when that must have started it.
  std::int64_t scale_set = 0;
  SteadyClock::time_point assignment_lapses;
  planner::Conclusion conclusion = planner::Conclusion::success;
  bool acknowledged = false;
  SteadyClock::time_point queued_at;
  SteadyClock::time_point offer_lapses;
  SteadyClock::time_point started_at;
  SteadyClock::time_point locked_until;
  /// No runner starts a step before it has renewed the lock.
  bool was_renewed = false;
  int times_queued_again = 0;
  std::optional<Cancellation> cancellation;

  std::optional<Transcript> transcript;
  /// Its uploads, by a name of the service's choosing. They end with the job.
  std::map<std::string, std::shared_ptr<Blob>> blobs;

  /// Set once it runs in the legacy protocol.
  std::shared_ptr<Timeline> timeline;

  /// Unique in the hub.
  std::int64_t serial() const { return run->id * ids_per_run + number; }
  fs::path folder() const { return run->folder / "jobs" / std::to_string(number); }
};

}  // namespace harrier::hub
