#include "hub/runs/scheduler.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"

namespace harrier::hub {
namespace {

using Type = RunEvent::Type;

/// How long a runner has to acquire a job before others may have it.
constexpr std::chrono::seconds offer_time{15};
/// GitHub's limits for self-hosted runners.
constexpr std::chrono::hours max_queue_time{24};
constexpr std::chrono::days max_job_time{5};
constexpr int max_times_queued_again = 3;

Duration minutes(double count) {
  const double most = std::chrono::minutes(max_job_time).count();
  return Duration(static_cast<std::int64_t>((count > 0 ? std::min(count, most) : 0) * 60'000));
}

std::string wants_of(const planner::PlannedJob& job) {
  const std::string labels = fmt::format("the labels [{}]", join(job.labels, ", "));
  if (job.runner_group.empty()) return labels;
  return fmt::format("the group '{}'{}", job.runner_group, job.labels.empty() ? "" : " and " + labels);
}

}  // namespace

Scheduler::Idle::Idle(Scheduler& scheduler, std::int64_t runner_id)
    : scheduler_(scheduler), entry_(scheduler.idle_.insert(scheduler.idle_.end(), runner_id)) {}

Scheduler::Idle::~Idle() {
  scheduler_.idle_.erase(entry_);
}

void Scheduler::start_run(const std::shared_ptr<Run>& run, planner::RunRequest request) {
  const planner::SubmittedRun submitted = planner_.submit(std::move(request));
  run->key = submitted.run;
  runs_[run->key] = run;
  run->events.append({.type = Type::run_started, .name = submitted.name, .trigger = submitted.event});
  carry_out_plans();
}

void Scheduler::cancel_run(const Run& run, bool force) {
  planner_.cancel_run(run.key, force);
  carry_out_plans();
}

std::shared_ptr<Run> Scheduler::find_run(std::int64_t id) const {
  const auto found = std::ranges::find_if(runs_, [&](const auto& entry) { return entry.second->id == id; });
  return found == runs_.end() ? nullptr : found->second;
}

std::shared_ptr<Run> Scheduler::find_run_by_token(std::string_view github_token) const {
  const auto found = std::ranges::find_if(
      runs_, [&](const auto& entry) { return equal_in_constant_time(entry.second->github_token, github_token); });
  return found == runs_.end() ? nullptr : found->second;
}

std::shared_ptr<Job> Scheduler::find_job(std::string_view id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Job>> Scheduler::jobs_on(std::int64_t runner_id) const {
  std::vector<std::shared_ptr<Job>> jobs;
  for (auto [next, end] = running_.equal_range(runner_id); next != end; ++next) jobs.push_back(next->second);
  return jobs;
}

void Scheduler::carry_out_plans() {
  for (auto actions = planner_.take_actions(); !actions.empty(); actions = planner_.take_actions()) {
    for (const planner::PlannerAction& action : actions)
      std::visit([this](const auto& each) { carry_out(each); }, action);
  }
}

void Scheduler::carry_out(const planner::StartJob& action) {
  const auto job = std::make_shared<Job>();
  job->id = make_uuid();
  job->key = action.key;
  job->run = runs_.at(action.run);
  job->number = ++job->run->job_count;
  job->plan = action.job;
  job->queued_at = SteadyClock::now();
  jobs_[job->id] = job;
  jobs_by_key_[job->key] = job;
  job->run->events.append({.type = Type::job_queued,
                           .job = job->number,
                           .name = job->plan->display_name,
                           .labels = job->plan->labels,
                           .group = job->plan->runner_group});
  if (fail_if_unmatched(job)) return;
  enqueue(job);
  tasks_.spawn_isolated("a job's deadlines", watch(job));
}

void Scheduler::carry_out(const planner::CancelJob& action) {
  const auto found = jobs_by_key_.find(action.key);
  if (found != jobs_by_key_.end()) cancel_job(std::shared_ptr(found->second), action.reason);
}

void Scheduler::carry_out(const planner::JobNotRun& action) {
  Run& run = *runs_.at(action.run);
  run.events.append({.type = Type::job_finished,
                     .job = ++run.job_count,
                     .name = action.display_name,
                     .conclusion = std::string(planner::conclusion_name(action.conclusion)),
                     .message = action.reason});
}

void Scheduler::carry_out(const planner::Waiting& action) {
  runs_.at(action.run)->events.append({.type = Type::note, .message = action.reason});
}

void Scheduler::carry_out(const planner::RunFinished& action) {
  Run& run = *runs_.at(action.run);
  run.finished = true;
  run.events.append(
      {.type = Type::run_finished, .conclusion = std::string(planner::conclusion_name(action.conclusion))});
  runs_.erase(action.run);
}

bool Scheduler::fail_if_unmatched(const std::shared_ptr<Job>& job) {
  const planner::PlannedJob& plan = *job->plan;
  if (runners_.may_match(plan.labels, plan.runner_group)) return false;
  if (options_.wait_for_runners) {
    // The embedded hub's runners are made when they are asked for, so there is nothing to tell.
    if (!options_.standing) return false;
    job->run->events.append({.type = Type::note,
                             .job = job->number,
                             .message = fmt::format("No runner has {}; waiting for one to register", wants_of(plan))});
    return false;
  }
  const std::string there =
      runners_.describe().empty() ? "there are no runners" : "there are only " + runners_.describe();
  end_job(job, planner::Conclusion::failure, {},
          fmt::format("No runner can match this job: it needs {}, but {}. Add such a runner, or change `runs-on`.",
                      wants_of(plan), there));
  return true;
}

bool Scheduler::is_free(std::int64_t runner_id) const {
  const std::shared_ptr<Session> session = runners_.live_session(runner_id);
  return session && !jobs_.contains(session->job);
}

void Scheduler::enqueue(const std::shared_ptr<Job>& job) {
  job->state = Job::State::queued;
  job->runner_id = 0;
  queue_[job->key] = job;
  jobs_changed.notify_all();
  const auto taker = std::ranges::find_if(idle_, [&](std::int64_t id) {
    const Runner* runner = runners_.find(id);
    return runner != nullptr && !offers_.contains(id) && is_free(id) && may_take(*runner, *job);
  });
  if (taker == idle_.end()) return;
  // To the back, so that a runner which lets offers lapse does not get every one.
  idle_.splice(idle_.end(), idle_, taker);
  offer(job, *taker);
  news_for(*taker).notify_all();
}

void Scheduler::offer(const std::shared_ptr<Job>& job, std::int64_t runner_id) {
  offers_[runner_id] = job;
  job->state = Job::State::offered;
  job->runner_id = runner_id;
  job->acknowledged = false;
  job->offer_lapses = SteadyClock::now() + offer_time;
  job->changed.notify_all();
  queue_.erase(job->key);
}

std::shared_ptr<Job> Scheduler::offered_to(std::int64_t runner_id) const {
  const auto found = offers_.find(runner_id);
  return found == offers_.end() ? nullptr : found->second;
}

std::shared_ptr<Job> Scheduler::offer_to(const Runner& runner) {
  if (std::shared_ptr<Job> standing = offered_to(runner.id)) return standing;
  const auto next = std::ranges::find_if(queue_, [&](const auto& entry) { return may_take(runner, *entry.second); });
  if (next == queue_.end()) return nullptr;
  std::shared_ptr<Job> job = next->second;
  offer(job, runner.id);
  return job;
}

void Scheduler::withdraw_offer(std::int64_t runner_id) {
  const auto offered = offers_.extract(runner_id);
  if (offered) enqueue(offered.mapped());
}

void Scheduler::take_off_queue(const Job& job) {
  queue_.erase(job.key);
  if (job.state != Job::State::offered) return;
  offers_.erase(job.runner_id);
  news_for(job.runner_id).notify_all();
}

void Scheduler::start_job(const std::shared_ptr<Job>& job, const Runner& runner, Transcript::Feed feed) {
  take_off_queue(*job);
  job->state = Job::State::running;
  job->runner_id = runner.id;
  job->runner_name = runner.name;
  job->started_at = SteadyClock::now();
  jobs_changed.notify_all();
  job->locked_until = job->started_at + options_.lock_time;
  job->transcript.emplace(feed, [run = job->run, number = job->number](std::string lines) {
    run->events.append({.type = Type::log, .job = number, .lines = std::move(lines)});
  });
  running_.emplace(runner.id, job);
  if (const std::shared_ptr<Session> session = runners_.live_session(runner.id)) session->job = job->id;
  job->run->events.append({.type = Type::job_started, .job = job->number, .runner = runner.name});
  job->changed.notify_all();
  withdraw_offer(runner.id);
}

void Scheduler::cancel_job(const std::shared_ptr<Job>& job, const std::string& reason) {
  if (job->state != Job::State::running) return end_job(job, planner::Conclusion::cancelled, {}, reason);
  if (job->cancellation) return;
  const Duration grace = minutes(job->plan->cancel_timeout_minutes);
  job->cancellation = {.reason = reason, .grace = grace, .deadline = SteadyClock::now() + grace};
  job->changed.notify_all();
  news_for(job->runner_id).notify_all();
}

void Scheduler::renew_lock(Job& job) const {
  job.locked_until = SteadyClock::now() + options_.lock_time;
  job.was_renewed = true;
}

void Scheduler::take_off_runner(const std::shared_ptr<Job>& job) {
  job->transcript->finish();
  auto entry = running_.lower_bound(job->runner_id);
  while (entry->second != job) ++entry;
  running_.erase(entry);
  const Runner* runner = runners_.find(job->runner_id);
  if (runner != nullptr && runner->ephemeral) {
    // Its open poll is left to run out: told at once that it is gone, a runner would cut its own clean-up short.
    runners_.remove(job->runner_id);
    news_.erase(job->runner_id);
  } else {
    news_for(job->runner_id).notify_all();
  }
}

/// Under a new id, so that the first runner's token is void.
void Scheduler::queue_again(const std::shared_ptr<Job>& job) {
  job->run->events.append(
      {.type = Type::note,
       .job = job->number,
       .message = fmt::format("{} acquired the job and never began it, so it is queued again", job->runner_name)});
  take_off_runner(job);
  jobs_.erase(std::exchange(job->id, make_uuid()));
  jobs_[job->id] = job;
  job->runner_name.clear();
  ++job->times_queued_again;
  unassign(job);
}

void Scheduler::end_job(const std::shared_ptr<Job>& job, planner::Conclusion conclusion, const StringMap& outputs,
                        const std::string& message) {
  take_off_queue(*job);
  if (job->state == Job::State::running) take_off_runner(job);
  job->state = Job::State::finished;
  job->conclusion = conclusion;
  job->blobs.clear();
  jobs_changed.notify_all();
  job->changed.notify_all();
  job->run->events.append({.type = Type::job_finished,
                           .job = job->number,
                           .name = job->plan->display_name,
                           .conclusion = std::string(planner::conclusion_name(conclusion)),
                           .message = message});
  jobs_.erase(job->id);
  jobs_by_key_.erase(job->key);
  planner_.job_finished(job->key, conclusion, outputs);
}

void Scheduler::finish_job(const std::shared_ptr<Job>& job, planner::Conclusion conclusion, const StringMap& outputs,
                           const std::string& message) {
  end_job(job, conclusion, outputs, message);
  carry_out_plans();
}

void Scheduler::publish_lines(Job& job) {
  const bool was_waiting = job.transcript->deadline().has_value();
  job.transcript->flush(SteadyClock::now());
  if (!was_waiting && job.transcript->deadline()) job.changed.notify_all();
}

void Scheduler::runner_changed(std::int64_t runner_id) {
  withdraw_offer(runner_id);
  news_for(runner_id).notify_all();
  news_.erase(runner_id);
  fail_unmatched_jobs();
}

bool Scheduler::may_take(const Runner& runner, const Job& job) const {
  return runner.scale_set == job.scale_set && runners_.matches(runner, job.plan->labels, job.plan->runner_group);
}

std::vector<std::shared_ptr<Job>> Scheduler::jobs_open_to(const ScaleSet& set) const {
  std::vector<std::shared_ptr<Job>> open;
  for (const auto& [key, job] : queue_) {
    if (job->scale_set == 0 && runners_.matches(set, job->plan->labels, job->plan->runner_group)) open.push_back(job);
  }
  return open;
}

std::vector<std::shared_ptr<Job>> Scheduler::jobs_of_set(std::int64_t set) const {
  std::vector<std::shared_ptr<Job>> own;
  for (const auto& [key, job] : jobs_by_key_) {
    if (job->scale_set == set) own.push_back(job);
  }
  return own;
}

bool Scheduler::assign(const std::shared_ptr<Job>& job, std::int64_t set) {
  if (job->state != Job::State::queued || job->scale_set != 0) return false;
  job->scale_set = set;
  job->assignment_lapses = SteadyClock::now() + options_.assignment_time;
  job->changed.notify_all();
  enqueue(job);
  return true;
}

void Scheduler::unassign(const std::shared_ptr<Job>& job) {
  take_off_queue(*job);
  job->scale_set = 0;
  enqueue(job);
}

void Scheduler::scale_set_removed(std::int64_t set) {
  for (const std::shared_ptr<Job>& job : jobs_of_set(set)) {
    if (job->state != Job::State::running) unassign(job);
  }
  jobs_changed.notify_all();
  fail_unmatched_jobs();
}

void Scheduler::fail_unmatched_jobs() {
  if (options_.wait_for_runners) return;
  for (const auto& [key, job] : std::map(queue_)) fail_if_unmatched(job);
  carry_out_plans();
}

Task<> Scheduler::watch(std::shared_ptr<Job> job) {
  while (job->state != Job::State::finished) {
    const SteadyClock::time_point next = enforce_deadlines(job);
    const Duration rest = std::chrono::ceil<Duration>(next - SteadyClock::now());
    if (rest > Duration::zero()) co_await job->changed.wait_for(rest);
  }
}

SteadyClock::time_point Scheduler::enforce_deadlines(const std::shared_ptr<Job>& job) {
  const SteadyClock::time_point now = SteadyClock::now();
  SteadyClock::time_point next = SteadyClock::time_point::max();
  const auto has_passed = [&](SteadyClock::time_point deadline) {
    next = std::min(next, deadline);
    return deadline <= now;
  };
  const Duration timeout = minutes(job->plan->timeout_minutes);
  if (job->state != Job::State::running) {
    if (has_passed(job->queued_at + max_queue_time)) {
      finish_job(job, planner::Conclusion::cancelled, {}, "No runner took the job within 24 hours.");
    } else if (job->state == Job::State::offered && has_passed(job->offer_lapses)) {
      withdraw_offer(job->runner_id);
    } else if (job->state == Job::State::queued && job->scale_set != 0 && has_passed(job->assignment_lapses)) {
      unassign(job);
    }
  } else if (!job->was_renewed && !job->cancellation && job->times_queued_again < max_times_queued_again &&
             has_passed(job->locked_until)) {
    queue_again(job);
  } else if (has_passed(job->locked_until)) {
    finish_job(job, planner::Conclusion::failure, {},
               "The runner lost communication with the hub: it stopped renewing the job's lock. Check that its "
               "machine is up and can reach the hub.");
  } else if (job->cancellation && has_passed(job->cancellation->deadline)) {
    finish_job(job, planner::Conclusion::cancelled, {},
               job->cancellation->reason + "\nThe runner did not end the job in time.");
  } else if (!job->cancellation && has_passed(job->started_at + timeout)) {
    cancel_job(job, fmt::format("The job has exceeded the maximum execution time of {}.", format_duration(timeout)));
  } else if (job->transcript->deadline() && has_passed(*job->transcript->deadline())) {
    job->transcript->flush(now);
  }
  return next;
}

}  // namespace harrier::hub
