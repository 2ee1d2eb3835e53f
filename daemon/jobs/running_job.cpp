#include "daemon/jobs/running_job.hpp"

#include "base/log.hpp"
#include "daemon/jobs/lost_job.hpp"
#include "daemon/service/systemd.hpp"

namespace harrier::daemon {
namespace {

void relay_worker_log(const std::string& runner_name, const fs::path& file) {
  constexpr std::size_t most_relayed = 64 << 10;
  if (!is_file(file)) return;
  for (const std::string& line : split_list(read_at(open_for_reading(file).get(), 0, most_relayed), "\n"))
    write_log(contains(line, "Z debug: ") ? LogLevel::debug : LogLevel::warning, runner_name + ": worker: " + line);
}

}  // namespace

RunningJob::RunningJob(std::unique_ptr<WorkerHandle> worker, JobPlace place, std::vector<ResourceManager*> managers,
                       TotalsByPool* totals)
    : worker_(std::move(worker)),
      place_(std::move(place)),
      managers_(std::move(managers)),
      totals_(*totals),
      awaits_start_(!place_.is_adopted) {
  for (ResourceManager* manager : managers_) manager->begin_job(place_);
}

Task<> RunningJob::see_out(protocol::Connection connection, protocol::Session* session) {
  const Loop loop = co_await current_loop;
  const std::string& name = place_.runner_name;
  if (std::exchange(awaits_start_, false)) {
    try {
      co_await systemd::move_to_scope(record().worker_pid, name);
    } catch (const Error& error) {
      log_warning("{}: the job stays in the service's cgroup: {}", name, error.what());
    }
    worker_->send({.kind = link::WorkerOrder::Kind::start});
  }
  TaskGroup locking(loop);
  if (record().ticket.is_legacy) {
    lock_.emplace(std::bind_front(&protocol::Session::renew_request, session, record().ticket));
    locking.spawn(keep_lock());
    locking.spawn(announce_lock());
  }
  co_await locking.run(worker_->wait_for_end());
  relay_worker_log(name, place_.folder.worker_log());
  const bool lost = is_file(place_.folder.job_record_file());
  // An adopted worker that ended before it was reached has said nothing.
  const std::string result = lost ? "lost" : worker_->conclusion().empty() ? "unknown" : worker_->conclusion();
  totals_[place_.pool.name].add(result, std::chrono::duration_cast<Duration>(WallClock::now() - record().started_at));
  if (!lost) {
    log_info("{}: the job '{}' ended: {}", name, record().ticket.display_name, result);
    co_await finish_request(session, worker_->conclusion());
    co_await release(false);
    co_return;
  }
  const std::optional<int> code = worker_->exit_code();
  const std::string how = !code         ? "ended while the daemon was away, perhaps in a reboot"
                          : *code > 128 ? fmt::format("was killed by signal {}", *code - 128)
                                        : fmt::format("exited with code {}", *code);
  TaskGroup both(loop);
  both.spawn(fail_job(std::move(connection), name, record(),
                      fmt::format("The runner's worker process {} before the job was complete.", how)));
  both.spawn(release(true));
  co_await both.join();
  co_await finish_request(session, "failed");
  remove_tree(place_.folder.job_record_file());
}

void RunningJob::check_lock() {
  if (lock_) return lock_->check();
  worker_->send({.kind = link::WorkerOrder::Kind::check_lock});
}

Task<> RunningJob::keep_lock() {
  const std::string reason = co_await lock_->keep();
  log_info("{}: the server has no such job any more: {}", place_.runner_name, reason);
  worker_->send({.kind = link::WorkerOrder::Kind::lock_lost});
}

Task<> RunningJob::announce_lock() {
  co_await lock_->held.wait();
  worker_->send({.kind = link::WorkerOrder::Kind::lock_held});
}

Task<> RunningJob::finish_request(protocol::Session* session, std::string conclusion) {
  if (!record().ticket.is_legacy || record().ticket.legacy.takes_events()) co_return;
  if (conclusion.empty()) conclusion = "abandoned";
  try {
    co_await session->finish_request(record().ticket, std::move(conclusion));
  } catch (const Error& error) {
    log_warning("{}: {}", place_.runner_name, error.what());
  }
}

Task<> RunningJob::release(bool lost) {
  for (ResourceManager* manager : managers_) {
    try {
      co_await manager->end_job(place_, lost);
    } catch (const Error& error) {
      log_warning("{}: {}", place_.runner_name, error.what());
    }
  }
}

}  // namespace harrier::daemon
