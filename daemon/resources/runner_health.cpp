#include "daemon/resources/runner_health.hpp"

#include "base/log.hpp"
#include "base/os/disks.hpp"
#include "daemon/resources/disk_floor.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

fs::path nearest_existing(fs::path path) {
  std::error_code missing;
  while (path.has_relative_path() && !fs::exists(fs::symlink_status(path, missing))) path = path.parent_path();
  return path;
}

void require_usable(const fs::path& folder) {
  const fs::path existing = nearest_existing(folder);
  if (!is_folder(existing)) throw Error("{} is no folder; mount its disk, or remove it", existing.string());
  const DiskState disk = examine_disk(existing).value_or(DiskState());
  if (disk.is_read_only) throw Error("the disk of {} is read-only; see `dmesg`, and mount it anew", folder.string());
  if (disk.free_bytes == 0 || disk.free_inodes == 0)
    throw Error("the disk of {} is full; make room there", folder.string());
}

void require_descriptors() {
  constexpr std::size_t pipes_for_a_job = 8;
  std::vector<Pipe> pipes;
  try {
    while (pipes.size() < pipes_for_a_job) pipes.push_back(make_pipe());
  } catch (const Error& error) {
    throw Error("{}; raise the daemon's limit on open files", error.what());
  }
}

}  // namespace

void RunnerHealth::watch(const JobPlace& place, Trial trial) {
  Record& record = records_[place.runner_name];
  record.place = place;
  record.trial = std::move(trial);
  look_at(record, true);
}

void RunnerHealth::resume(std::string_view pool) {
  for (auto& [name, record] : records_) {
    if (!pool.empty() && !iequals(pool, record.place.pool.name)) continue;
    record.failures_in_a_row = 0;
    record.next_trial = {};
  }
  troubled_.notify_all();
  on_change_();
}

Task<> RunnerHealth::run() {
  return trials_.run(make_rounds());
}

Task<> RunnerHealth::make_rounds() {
  for (;;) {
    bool has_trouble = false;
    for (auto& [name, record] : records_) {
      if (!record.is_in_use) look_at(record, !record.obstacle.empty());
      has_trouble = has_trouble || !record.obstacle.empty() || !record.fault.empty();
      if (record.fault.empty() || record.is_in_use || SteadyClock::now() < record.next_trial) continue;
      record.next_trial = SteadyClock::time_point::max();
      trials_.spawn(try_out(&record));
    }
    co_await troubled_.wait_for(has_trouble ? 1s : 15s);
  }
}

Task<> RunnerHealth::try_out(Record* record) {
  // A runner that registers anew meanwhile replaces it.
  const Trial trial = record->trial;
  const std::string fault = co_await trial();
  record->next_trial = SteadyClock::now() + record->waits.next_wait();
  if (std::exchange(record->fault, fault) != fault) on_change_();
}

void RunnerHealth::look_at(Record& record, bool thoroughly) {
  std::string obstacle = find_shortage(record.place.work_folder, settings_.config().disks.min_free);
  try {
    require_usable(record.place.folder.path());
    require_usable(record.place.work_folder);
    require_descriptors();
    if (thoroughly) write_all(open_unnamed_file(nearest_existing(record.place.folder.path())).get(), "{}");
  } catch (const Error& error) {
    if (obstacle.empty()) obstacle = error.what();
  }
  if (std::exchange(record.obstacle, obstacle) == obstacle) return;
  troubled_.notify_all();
  on_change_();
}

Capacity RunnerHealth::capacity_with(const Record& record) const {
  const int most = settings_.pool_of({.pool = record.place.pool.name}).most_failures;
  const std::string reason =
      !record.obstacle.empty() ? record.obstacle
      : !record.fault.empty()  ? "it cannot run a job, and tries again by itself: " + record.fault
      : most != 0 && record.failures_in_a_row >= most
          ? fmt::format("its last {} job(s) failed (withdraw_after_failures); `harrier resume` ends that",
                        record.failures_in_a_row)
          : "";
  return reason.empty() ? Capacity() : Capacity{0, reason, Capacity::Cause::fault};
}

Capacity RunnerHealth::capacity_for(const config::Pool& pool) const {
  if (!pool.on_demand) return {};
  for (const auto& [name, record] : records_) {
    if (!iequals(record.place.pool.name, pool.name)) continue;
    if (const Capacity own = capacity_with(record); own.jobs == 0) return {0, name + ": " + own.reason, own.cause};
  }
  return {};
}

Capacity RunnerHealth::capacity_of(std::string_view runner_name) const {
  const auto found = records_.find(runner_name);
  return found == records_.end() ? Capacity() : capacity_with(found->second);
}

void RunnerHealth::begin_job(const JobPlace& job) {
  if (const auto found = records_.find(job.runner_name); found != records_.end()) found->second.is_in_use = true;
}

Task<> RunnerHealth::end_job(JobPlace job, bool /*lost*/) {
  const auto found = records_.find(job.runner_name);
  if (found == records_.end()) co_return;
  Record& record = found->second;
  const bool was_withdrawn = capacity_with(record).jobs == 0;
  if (job.result == "succeeded") record.failures_in_a_row = 0;
  // Otherwise anyone could withdraw a runner, with jobs that it refuses.
  if ((job.result == "failed" && !job.was_refused) || job.result == "lost") ++record.failures_in_a_row;
  record.faults_in_a_row = job.host_fault.empty() ? 0 : record.faults_in_a_row + 1;
  if (record.faults_in_a_row == 0) {
    record.fault.clear();
    record.waits.reset();
  } else if (record.faults_in_a_row == 1) {
    co_await try_out(&record);
  } else {
    // The trial does not find this fault, so only a longer and longer wait spares the queue.
    record.fault = job.host_fault;
    record.next_trial = SteadyClock::now() + record.waits.next_wait();
  }
  record.is_in_use = false;
  look_at(record, job.result != "succeeded");
  if (was_withdrawn || capacity_with(record).jobs == 0) {
    troubled_.notify_all();
    on_change_();
  }
}

}  // namespace harrier::daemon
