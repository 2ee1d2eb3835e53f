#pragma once

#include "supervisor/device_lease.hpp"
#include "supervisor/job_files.hpp"
#include "supervisor/request.hpp"
#include "supervisor/stored_archives.hpp"
#include "supervisor/warm_files.hpp"

namespace harrier::supervisor {

/// All that a supervisor holds for its job, and each request that it answers: those of link::Supervisor.
///
/// It promises that a worker which a job has taken over gains nothing by asking, beyond what the job's steps have.
/// Every step starts as the job's user and inside the sandbox. Every path that is changed lies below a folder that the
/// assignment names. Devices go back only after the job's processes have ended. A request that took a path, a user or
/// a program from the worker would break this. The Docker engine is the exception: whoever may use it is root anyway.
class SupervisedJob {
 public:
  /// `assignment` must outlive it.
  SupervisedJob(const Loop& loop, const link::Assignment* assignment, std::optional<User> user);

  /// The supervisor's first message. With a `failure` in it, only what a worker needs to report that is answered.
  Message greet(std::string failure);
  Task<Message> answer(Request* request);
  /// Once the worker has gone, however far it got.
  Task<> tear_down();
  /// Until it is cancelled, so that the history knows how far a job got if the host goes down.
  Task<> keep_notes_fresh();

 private:
  /// These give nothing for a request that is not theirs.
  std::optional<Message> answer_at_once(const std::string& name, Request& request);
  std::optional<Message> answer_about_engine(const std::string& name, Request& request);
  Message answer_about_copies(Request& request);
  /// These take turns, so one that was cancelled has ended before the next begins.
  Task<Message> answer_in_turn(std::string name, Request* request);

  Fd open(link::Supervisor::File file) const;
  void start_step(Request& request);
  Task<Message> build_sandbox(Request* request);
  Task<Message> ask_client(std::string name, Request* request);
  Task<bool> end_processes();
  Task<> remove_sandbox();
  JobFiles& files();
  void write_notes() const;

  const link::Assignment& assignment_;
  std::optional<User> user_;
  Fd lock_;
  std::string build_cgroup_;
  std::unique_ptr<container::EngineHost> engine_;
  StoredArchives archives_;
  WarmFiles git_mirror_;
  WarmFiles cache_copies_;
  DeviceLease devices_;
  std::unique_ptr<executors::Sandbox> sandbox_;
  /// Null if the job cannot run.
  std::unique_ptr<JobFiles> files_;
  enum class Stage { preparing, building, running, ended } stage_ = Stage::preparing;
  /// Absent until that has been tried.
  std::optional<bool> have_processes_ended_;
  bool is_reported_ = false;
  std::string worker_notes_;
  Mutex turns_;
  /// The cover of the engine's socket, or the tunnels to an engine on TCP.
  TaskGroup engine_tasks_;
};

}  // namespace harrier::supervisor
