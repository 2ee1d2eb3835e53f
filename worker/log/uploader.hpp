#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "protocol/job/results_client.hpp"
#include "worker/log/log_spool.hpp"

namespace harrier::worker {

/// Stores logs and summaries while the job runs, through outages of any length, each byte once and in order.
class Uploader {
 public:
  struct Log {
    /// Empty for the job's log.
    std::string step_id;
    LogSpool::Backlog backlog;
    std::uint64_t lines = 0;
    std::uint64_t stored_bytes = 0;
    bool closed = false;
    /// It does not wait for a block to fill.
    bool urgent = false;
    /// Waiting or under way, or given up.
    bool taken = false;
    bool is_expected = false;
    std::size_t position = 0;
    /// Grows while blocks go quickly.
    std::uint64_t block_size = protocol::log_block_size;
  };

  /// Both must outlive it.
  Uploader(protocol::Results* results, LogSpool* spool, protocol::RetryPolicy policy);

  /// The same one for the same id.
  Log* open_log(const std::string& step_id);
  /// Asks now where it is to go.
  void expect(Log* log);
  /// The log has this much more in the spool.
  void extend(Log* log, std::uint64_t offset, std::uint64_t size, std::uint64_t lines);
  void close(Log* log);
  void add_summary(std::string step_id, std::string markdown);
  void add_diagnostics(std::string zip);

  /// Until it is cancelled.
  Task<> run();
  /// Ends when all that was closed is stored, or nothing has been stored for `patience`.
  Task<> wait_until_stored(Duration patience);
  /// Why something was not stored; empty if all was.
  const std::string& failure() const { return failure_; }

 private:
  using Work = std::function<Task<>()>;

  void enqueue(Work work);
  void enqueue_if_ready(Log* log);
  Task<> start_work(TaskGroup* lanes);
  Task<> do_work(Work work);
  Task<> announce(Log* log);
  protocol::LogBlock next_block(const Log* log) const;
  Task<> store_block(Log* log);
  Task<> persist(Work attempt);

  protocol::Results* results_;
  LogSpool* spool_;
  protocol::RetryPolicy policy_;
  std::deque<Log> logs_;
  std::map<std::string, Log*> logs_by_id_;
  std::deque<Work> queue_;
  std::size_t unfinished_ = 0;
  int under_way_ = 0;
  /// Logs that are closed and not yet stored.
  int behind_ = 0;
  bool is_failing_ = false;
  Notifier queued_;
  Notifier progressed_;
  std::string last_error_;
  std::string failure_;
};

}  // namespace harrier::worker
