#include "daemon/history/history_keeper.hpp"

#include "base/log.hpp"
#include "base/text/unicode.hpp"

namespace harrier::daemon {
namespace {

/// While the database cannot be written.
constexpr std::size_t longest_history_queue = 2000;

std::string cut_for_history(const std::string& text) {
  return std::string(utf16_prefix(repair_utf8(text), 300));
}

bool still_has_its_runner(const OpenJob& job) {
  try {
    const std::optional<JobRecord> record = RunnerFolder(job.runner_folder).load_job();
    return record && history_id_of(*record) == job.entry.id;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

OpenJob HistoryKeeper::opening_of(const JobPlace& job) const {
  const JobRecord& record = job.record.value();
  const protocol::JobTicket& ticket = record.ticket;
  return {{.id = history_id_of(record),
           .job_id = cut_for_history(ticket.job_id),
           .name = cut_for_history(ticket.display_name),
           .repository = cut_for_history(ticket.repository),
           .workflow = cut_for_history(ticket.workflow),
           .ref = cut_for_history(ticket.ref),
           .actor = cut_for_history(ticket.actor),
           .link = cut_for_history(ticket.link),
           .server = job.pool.server,
           .pool = job.pool.name,
           .runner = job.runner_name,
           .began = unix_milliseconds(record.started_at),
           .log = job.log_copy.empty()
                      ? ""
                      : (job.log_copy.parent_path().filename() / job.log_copy.filename()).generic_string()},
          job.folder.path()};
}

void HistoryKeeper::prepare_job(const JobPlace& job, link::Assignment& assignment) const {
  if (records(job)) assignment.notes_file = open_.notes_file(history_id_of(job.record.value()));
}

void HistoryKeeper::begin_job(const JobPlace& job) {
  if (!records(job)) return;
  const OpenJob opening = opening_of(job);
  const std::optional<OpenJob> earlier = job.is_adopted ? open_.load(opening.entry.id) : std::nullopt;
  running_[opening.entry.id] = earlier.value_or(opening);
  if (!earlier) save_or_warn(opening);
}

Task<> HistoryKeeper::end_job(JobPlace job, bool lost) {
  auto running = running_.extract(job.record ? history_id_of(*job.record) : "");
  if (!running) co_return;
  OpenJob& open = running.mapped();
  open.entry.result = job.result;
  if (lost && !job.host_fault.empty()) open.entry.faults.push_back(job.host_fault);
  const OpenJob ended = open_.with_notes(std::move(open), job.ended_at ? unix_milliseconds(*job.ended_at) : 0);
  // Its notes do not say that it is over.
  if (lost || ended.entry.steps.empty()) save_or_warn(ended);
  queue(ended.entry);
}

void HistoryKeeper::fail_job(const JobPlace& job) {
  if (!records(job)) return;
  OpenJob unstarted = opening_of(job);
  unstarted.entry.ended = unstarted.entry.began;
  unstarted.entry.result = job.result;
  unstarted.entry.faults.push_back(job.host_fault);
  save_or_warn(unstarted);
  queue(std::move(unstarted.entry));
}

void HistoryKeeper::note_outages(std::vector<Outage> present) {
  if (settings_.config().history_limit == 0 || outages_ == present) return;
  // A host that has never had a job or an outage needs no database.
  const bool is_news = outages_ || !present.empty() || is_file(state_.history_file());
  outages_ = present;
  if (!is_news) return;
  if (queue_.outages.size() >= longest_history_queue) queue_.outages.pop_back();
  queue_.outages.emplace_back(unix_milliseconds(), std::move(present));
  queued_.notify_all();
}

void HistoryKeeper::save_or_warn(const OpenJob& job) {
  try {
    open_.save(job);
  } catch (const Error& error) {
    warn_once(error.what());
  }
}

void HistoryKeeper::warn_once(const std::string& text) {
  if (std::exchange(last_warning_, text) != text) log_warning("the history: {}", text);
}

void HistoryKeeper::queue(JobEntry job) {
  if (queue_.jobs.size() >= longest_history_queue) {
    open_.remove(queue_.jobs.front().id);
    queue_.jobs.erase(queue_.jobs.begin());
  }
  queue_.jobs.push_back(std::move(job));
  queued_.notify_all();
}

/// Those that ended while no daemon ran, or just before the last one stopped.
void HistoryKeeper::queue_ended_jobs() {
  open_.remove_strays();
  for (const OpenJob& job : open_.all_with_notes()) {
    if (running_.contains(job.entry.id) || still_has_its_runner(job)) continue;
    JobEntry entry = job.entry;
    if (entry.result.empty()) entry.result = "unknown";
    queue(std::move(entry));
  }
}

Task<> HistoryKeeper::keep() {
  try {
    queue_ended_jobs();
  } catch (const Error& error) {
    warn_once(error.what());
  }
  for (;;) {
    while (queue_.empty()) co_await queued_.wait();
    // Short jobs share a transaction. Readers find them in their files meanwhile.
    co_await sleep_for(std::chrono::seconds(1));
    co_await store_queue();
  }
}

Task<> HistoryKeeper::store_queue() {
  HistoryBatch batch = std::exchange(queue_, {});
  bool is_damaged = false;
  try {
    const int most_jobs = settings_.config().history_limit;
    Task<> storing = run_blocking([this, &batch, most_jobs](const std::stop_token&) {
      if (most_jobs != 0) store_history(state_.history_file(), batch, most_jobs);
      for (const JobEntry& job : batch.jobs) open_.remove(job.id);
    });
    co_await std::move(storing);
    last_warning_.clear();
    co_return;
  } catch (const Error& error) {
    warn_once(set_aside_if_damaged(error));
    is_damaged = dynamic_cast<const DamagedFile*>(&error) != nullptr && !is_file(state_.history_file());
  }
  if (is_damaged && outages_) batch.outages.emplace_back(unix_milliseconds(), *outages_);
  queue_.outages.insert(queue_.outages.begin(), batch.outages.begin(), batch.outages.end());
  queue_.jobs.insert(queue_.jobs.begin(), batch.jobs.begin(), batch.jobs.end());
  if (!is_damaged) co_await sleep_for(std::chrono::seconds(10));
}

}  // namespace harrier::daemon
