#include "daemon/runners/standing_runner.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "daemon/service/service_manager.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

RunnerStatus damaged_status(const RunnerFolder& folder, std::string_view cause) {
  return {.name = folder.path().filename().string(),
          .state = RunnerState::faulty,
          .reason = fmt::format("{}; run `harrier register --replace` for this runner", cause)};
}

std::set<std::string> comparable(const std::vector<std::string>& labels) {
  std::set<std::string> lower;
  for (const std::string& label : labels) lower.insert(to_lower(label));
  return lower;
}

}  // namespace

void StandingRunner::load() {
  try {
    stored_ = folder_.load_runner();
    if (stored_) status_ = status_of(*stored_);
    if (stored_ || status_.state == RunnerState::faulty) return;
    status_.state = RunnerState::unregistered;
  } catch (const Error& error) {
    stored_.reset();
    status_ = damaged_status(folder_, set_aside_if_damaged(error));
    log_error("{}: {}", status_.name, status_.reason);
  }
}

const config::GitHubSettings& StandingRunner::server() const {
  if (wanted_) return settings_.config().server_of(wanted_->pool, "");
  return stored_ ? settings_.server_of(*stored_) : settings_.config().github;
}

/// A file with no pools at all may be the wrong file, so then runners are only withdrawn.
bool StandingRunner::is_unwanted() const {
  return stored_ && !wanted_ && !stored_->pool.empty() && !stored_->imported &&
         (!settings_.config().pools.empty() || was_wanted_);
}

bool StandingRunner::differs_from_pool() const {
  if (!stored_ || !wanted_ || stored_->imported) return false;
  const protocol::Registration& has = stored_->registration;
  const protocol::RunnerRequest& wants = wanted_->request;
  std::vector<std::string> labels = wants.labels;
  if (wants.default_labels) std::ranges::copy(protocol::default_labels(), std::back_inserter(labels));
  const std::string& url = server().url;
  return (!wanted_->lacks_its_hardware && comparable(labels) != comparable(has.labels)) ||
         wants.ephemeral != has.ephemeral || !iequals(wants.group, stored_->group) ||
         (!url.empty() && !iequals(protocol::GitHubUrl::parse(url).text, has.github_url));
}

void StandingRunner::update(std::optional<WantedRunner> wanted) {
  wanted_ = std::move(wanted);
  was_wanted_ = was_wanted_ || wanted_;
  load();
  if (!stored_ && wanted_ && (status_.state != RunnerState::faulty || registry().admin)) {
    status_ = {.name = wanted_->request.name,
               .pool = wanted_->pool,
               .url = server().url,
               .labels = wanted_->request.labels,
               .state = RunnerState::unregistered};
    if (!registry().admin)
      status_.reason = "not registered; run `harrier register --config FILE --token TOKEN`, or set github.token_file";
  }
  if (differs_from_pool() && !registry().admin) {
    log_warning(
        "{}: registered with the labels {}, and otherwise than its pool asks; run `harrier register --config FILE "
        "--replace`",
        status_.name, join(stored_->registration.labels, ","));
  }
  if (runner_ && (!stored_ || !runner_->is(*stored_) || is_unwanted() || (differs_from_pool() && registry().admin)))
    runner_->retire();
  updated_.notify_all();
}

Task<> StandingRunner::serve() {
  while (has_work()) {
    const bool has_job = stored_ && is_file(folder_.job_record_file());
    const bool fits = stored_ && !is_unwanted() && !(differs_from_pool() && registry().admin);
    if (fits || has_job) {
      co_await run_runner();
    } else if (registry().admin) {
      co_await register_or_remove();
      if (status_.state == RunnerState::refused) co_return;
    } else {
      status_.reason = "the configuration no longer asks for it; remove it with `harrier unregister --name`";
      log_warning("{}: {}", status_.name, status_.reason);
      co_return;
    }
  }
}

Task<> StandingRunner::run_runner() {
  const StoredRunner stored = stored_.value();
  const std::string& name = stored.registration.name;
  RunnerOptions options{.jobs = {.folder = folder_, .work_folder = state_.work_folder(name), .is_lasting = true}};
  if (wanted_ && registry().admin) options.give_up_in = {RunnerState::removed};
  has_had_a_runner_ = true;
  runner_ = make_runner_(stored, std::move(options));
  if (is_unwanted() || (differs_from_pool() && registry().admin)) runner_->retire();
  std::string failure;
  try {
    co_await runner_->run();
  } catch (const Error& error) {
    failure = error.what();
  }
  const std::unique_ptr<Runner> ended = std::move(runner_);
  const bool was_removed = ended->status().state == RunnerState::removed;
  const bool is_spent = was_removed || (stored.registration.ephemeral && ended->has_run_a_job());
  if (is_spent && stored_ && ended->is(*stored_)) {
    stored_.reset();
    status_.state = RunnerState::unregistered;
    if (stored.registration.ephemeral) co_await forget(&state_, name);
  }
  if (!failure.empty()) {
    status_.state = RunnerState::faulty;
    status_.reason = failure;
    log_error("{}: {}", name, failure);
  }
  if (ended->has_run_a_job()) fruitless_.reset();
  if ((!failure.empty() || (was_removed && !ended->has_run_a_job())) && has_work())
    co_await updated_.wait_for(fruitless_.next_wait());
}

Task<> StandingRunner::register_or_remove() {
  for (protocol::Backoff backoff({.first_wait = 1s, .longest_wait = 5min}); registry().admin;) {
    Duration wait{};
    try {
      const bool has_moved = stored_ && wanted_ && !iequals(stored_->registration.github_url, registry().admin->url());
      co_await try_registry(is_unwanted() || has_moved);
      co_return;
    } catch (const protocol::ServiceError& error) {
      status_.reason = error.what();
      if (std::exchange(registry().failure, error.kind) != error.kind) log_error("{}", error.what());
      // A conflict is with an earlier attempt whose reply was lost.
      const bool is_refusal = !error.may_pass() && error.kind != protocol::ServiceError::Kind::conflict;
      if (is_refusal) status_.state = RunnerState::refused;
      // Only a first refusal at a terminal is final: there somebody reads it.
      if (is_refusal && !has_had_a_runner_ && !service::is_supervising()) co_return;
      wait = backoff.next_wait(error.retry_after);
    } catch (const Error& error) {
      status_.reason = error.what();
      log_error("{}: {}", status_.name, error.what());
      wait = backoff.next_wait();
    }
    co_await updated_.wait_for(wait);
  }
}

Task<> StandingRunner::try_registry(bool removing) {
  const Mutex::Turn turn = co_await registry().turn.lock();
  const std::shared_ptr<RunnerAdmin> admin = registry().admin;
  if (!admin) co_return;
  if (removing && stored_) {
    const std::shared_ptr<RunnerAdmin> its_own = registries_[settings_.server_of(*stored_).name].admin;
    Task<> removal = (its_own ? its_own : admin)->remove(*stored_);
    co_await std::move(removal);
    log_info("{}: removed, since the configuration no longer asks for it there", status_.name);
  } else if (wanted_) {
    WantedRunner wanted = *wanted_;
    // The name is this host's own, so a namesake on the server is an earlier self.
    wanted.request.replace = true;
    const StoredRunner stored = co_await admin->register_and_save(std::move(wanted));
    log_info("{}: registered", stored.registration.name);
  }
  registry().failure.reset();
  status_.state = RunnerState::unregistered;
  load();
}

std::vector<RunnerStatus> stored_status(const StateFolder& state) {
  std::vector<RunnerStatus> runners;
  std::vector<RunnerFolder> folders = state.runners();
  for (const JitRecord& record : state.jit_records()) folders.push_back(state.jit_runner(record.name));
  for (const RunnerFolder& folder : folders) {
    try {
      const std::optional<StoredRunner> stored = folder.load_runner();
      if (!stored) continue;
      RunnerStatus status = status_of(*stored);
      status.reason = "no daemon is running; start `harrier serve`";
      status.job = folder.load_job();
      runners.push_back(std::move(status));
    } catch (const Error& error) {
      runners.push_back(damaged_status(folder, error.what()));
    }
  }
  return runners;
}

}  // namespace harrier::daemon
