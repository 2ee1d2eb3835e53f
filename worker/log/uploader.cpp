#include "worker/log/uploader.hpp"

#include "base/log.hpp"

namespace harrier::worker {
namespace {

/// Each log takes three calls in a row, so one lane would fall behind short steps on a distant server.
constexpr int lane_count = 3;
/// A refusal may be a signature that has just expired, and each attempt gets a new one.
constexpr int refusals_tolerated = 2;

}  // namespace

Uploader::Uploader(protocol::Results* results, LogSpool* spool, protocol::RetryPolicy policy)
    : results_(results), spool_(spool), policy_(policy) {}

Uploader::Log* Uploader::open_log(std::string step_id) {
  return &logs_.emplace_back(Log{.step_id = std::move(step_id)});
}

void Uploader::extend(Log* log, std::uint64_t offset, std::uint64_t size, std::uint64_t lines) {
  spool_->keep_for(log->backlog, offset, size);
  log->lines += lines;
  enqueue_if_ready(log);
}

void Uploader::close(Log* log) {
  log->closed = true;
  if (log->lines != 0) enqueue_if_ready(log);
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
  for (int lane = 0; lane < lane_count; ++lane) lanes.spawn(work_in_lane());
  co_await lanes.join();
}

Task<> Uploader::work_in_lane() {
  for (;;) {
    while (queue_.empty()) co_await queued_.wait();
    const Work work = std::move(queue_.front());
    queue_.pop_front();
    try {
      co_await work();
    } catch (const Error& error) {
      log_warning("{}", error.what());
      failure_ = error.what();
    }
    --unfinished_;
    progressed_.notify_all();
  }
}

Task<> Uploader::store_block(Log* log) {
  // The block is fixed before the first attempt: a retry must send the same bytes to the same place.
  protocol::LogBlock block{.step_id = log->step_id, .offset = log->stored_bytes};
  if (block.offset == 0) block.bytes = utf8_bom;
  spool_->take(log->backlog, protocol::log_block_size, block.bytes);
  block.last = log->closed && log->backlog.size() == 0;
  Task<> storing = persist([this, &block] { return results_->store_log_block(&block); });
  co_await std::move(storing);
  log->stored_bytes += block.bytes.size();
  if (block.last) {
    Task<> finishing = persist([this, log] { return results_->finish_log(log->step_id, log->lines); });
    co_await std::move(finishing);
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
      co_return;
    } catch (const protocol::ServiceError& error) {
      if (!error.may_pass() && ++refusals > refusals_tolerated) throw;
      log_debug("{}", error.what());
      last_error_ = error.what();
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
