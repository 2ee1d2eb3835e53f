#include "worker/log/uploader.hpp"

#include "base/log.hpp"

namespace harrier::worker {
namespace {

constexpr int calls_at_once_in_outage = 3;
/// With this many logs behind, steps are quicker than the server, and those to come are asked about ahead.
constexpr int logs_behind_quick_steps = 3;
constexpr std::size_t logs_asked_ahead = 32;
/// A block is as large as goes in this time, since all of it is sent again after a failure.
constexpr Duration block_time = std::chrono::seconds(5);
/// A refusal may be a signature that has just expired, and each attempt gets a new one.
constexpr int refusals_tolerated = 2;

}  // namespace

Uploader::Uploader(protocol::Results* results, LogSpool* spool, protocol::RetryPolicy policy)
    : results_(results), spool_(spool), policy_(policy) {}

Uploader::Log* Uploader::open_log(const std::string& step_id) {
  Log*& log = logs_by_id_[step_id];
  if (log == nullptr) log = &logs_.emplace_back(Log{.step_id = step_id, .position = logs_.size()});
  return log;
}

void Uploader::expect(Log* log) {
  if (!std::exchange(log->is_expected, true)) enqueue([this, log] { return announce(log); });
}

Task<> Uploader::announce(Log* log) {
  try {
    if (!log->closed) co_await results_->expect_log(log->step_id);
  } catch (const protocol::ServiceError& error) {
    log_debug("{}", error.what());
  }
}

void Uploader::extend(Log* log, std::uint64_t offset, std::uint64_t size, std::uint64_t lines) {
  spool_->keep_for(log->backlog, offset, size);
  log->lines += lines;
  expect(log);
  enqueue_if_ready(log);
}

void Uploader::close(Log* log) {
  log->closed = true;
  if (log->lines == 0) return;
  enqueue_if_ready(log);
  if (++behind_ < logs_behind_quick_steps || is_failing_) return;
  const std::size_t end = std::min(logs_.size(), log->position + 1 + logs_asked_ahead);
  for (std::size_t next = log->position + 1; next < end; ++next) expect(&logs_[next]);
}

void Uploader::add_summary(std::string step_id, std::string markdown) {
  Work attempt = [this, step_id = std::move(step_id), markdown = std::move(markdown)] {
    return results_->store_summary(step_id, markdown);
  };
  enqueue([this, attempt = std::move(attempt)] { return persist(attempt); });
}

void Uploader::add_diagnostics(std::string zip) {
  enqueue([this, zip = std::move(zip)] { return results_->store_diagnostics(zip); });
}

void Uploader::enqueue(Work work) {
  queue_.push_back(std::move(work));
  ++unfinished_;
  queued_.notify_all();
}

void Uploader::enqueue_if_ready(Log* log) {
  if (log->taken || (!log->closed && log->backlog.size() <= (log->urgent ? 0 : protocol::log_block_size))) return;
  log->taken = true;
  enqueue([this, log] { return store_block(log); });
}

Task<> Uploader::run() {
  const Loop loop = co_await current_loop;
  TaskGroup lanes(loop);
  co_await lanes.run(start_work(&lanes));
}

Task<> Uploader::start_work(TaskGroup* lanes) {
  for (;;) {
    const int most = is_failing_ ? calls_at_once_in_outage : results_->calls_at_once();
    for (; !queue_.empty() && under_way_ < most; queue_.pop_front()) {
      ++under_way_;
      lanes->spawn(do_work(std::move(queue_.front())));
    }
    co_await queued_.wait();
  }
}

Task<> Uploader::do_work(Work work) {
  try {
    co_await work();
  } catch (const Error& error) {
    log_warning("{}", error.what());
    failure_ = error.what();
  }
  --under_way_;
  --unfinished_;
  queued_.notify_all();
  progressed_.notify_all();
}

protocol::LogBlock Uploader::next_block(const Log* log) const {
  const std::uint64_t waiting = log->backlog.size();
  std::uint64_t size = std::min<std::uint64_t>({waiting, log->block_size, results_->largest_block()});
  const bool is_last = log->closed && size == waiting;
  // The daemon must be able to go on with the log of a lost job, and knows no other places for that.
  if (!is_last && size > protocol::log_block_size) size -= size % protocol::log_block_size;
  const std::string_view mark = log->stored_bytes == 0 ? utf8_bom : "";
  const auto read = [this, log, mark](std::uint64_t offset, std::size_t count) {
    if (offset >= mark.size()) return spool_->read(log->backlog, offset - mark.size(), count);
    const std::string head(mark.substr(offset, count));
    return head + spool_->read(log->backlog, 0, count - head.size());
  };
  return {.step_id = log->step_id, .offset = log->stored_bytes, .text = {mark.size() + size, read}, .last = is_last};
}

Task<> Uploader::store_block(Log* log) {
  // The block is fixed before the first attempt: a retry must send the same bytes to the same place.
  const protocol::LogBlock block = next_block(log);
  const SteadyClock::time_point began = SteadyClock::now();
  Task<> storing = persist([this, &block] { return results_->store_log_block(&block); });
  co_await std::move(storing);
  spool_->drop(log->backlog, block.text.size - (block.offset == 0 ? utf8_bom.size() : 0));
  log->stored_bytes += block.text.size;
  const std::uint64_t in_time = block.text.size * block_time.count() / (elapsed_since(began).count() + 1);
  log->block_size = std::max<std::uint64_t>(in_time, protocol::log_block_size);
  if (block.last) {
    Task<> finishing = persist([this, log] { return results_->finish_log(log->step_id, log->lines); });
    co_await std::move(finishing);
    --behind_;
  } else {
    log->taken = false;
    enqueue_if_ready(log);
  }
}

Task<> Uploader::persist(Work attempt) {
  protocol::Backoff backoff(policy_);
  for (int refusals = 0;;) {
    Duration wait{};
    try {
      co_await attempt();
      is_failing_ = false;
      co_return;
    } catch (const protocol::ServiceError& error) {
      if (!error.may_pass() && ++refusals > refusals_tolerated) throw;
      log_debug("{}", error.what());
      last_error_ = error.what();
      is_failing_ = true;
      wait = backoff.next_wait(error.retry_after);
    }
    co_await sleep_for(wait);
  }
}

Task<> Uploader::wait_until_stored(Duration patience) {
  while (unfinished_ > 0) {
    const bool progressed = co_await progressed_.wait_for(patience);
    if (progressed) continue;
    failure_ = last_error_.empty() ? "the server does not answer" : last_error_;
    co_return;
  }
}

}  // namespace harrier::worker
