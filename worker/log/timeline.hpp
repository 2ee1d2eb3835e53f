#pragma once

#include <array>
#include <list>
#include <string>
#include <vector>

#include "protocol/job/job_report.hpp"
#include "worker/log/live_feed.hpp"
#include "worker/log/log_copy.hpp"
#include "worker/log/masker.hpp"
#include "worker/log/uploader.hpp"

// The log pipeline promises that a line is masked with every secret that was known before it, and that the stored log
// has each line once, in the order of writing. That rests on one unbroken call: from a step's output through its
// commands and the masker to the spool and the feed, nothing waits. A queue or a co_await on that way would let a line
// overtake the `add-mask` before it, and mix up the lines of background steps with their numbers, by which annotations
// and the live feed point into the stored log. Only behind the spool does anything run at once. There a log has at most
// one block under way, whose bytes are fixed before the first attempt: a second block, or a retry with other bytes,
// would leave a gap or a repeat on the server. A step's log takes nothing after complete(), so its process must have
// been read by then.
namespace harrier::worker {

using protocol::Annotation;
using protocol::Conclusion;

class Timeline;

/// One step as the job's page shows it. Everything that goes through it is masked.
class StepLog {
 public:
  StepLog(Timeline* timeline, protocol::StepReport report);

  /// May hold several lines.
  void write(std::string_view text);
  /// For text that is known to be UTF-8.
  void write_valid(std::string_view text);
  /// Shown only when the job is debugged.
  void debug(std::string_view text);
  /// Logs `log_text`, or else the message, under the level's tag. The first ten of each level are also reported.
  void annotate(Annotation annotation, std::string_view log_text = {});
  void error(std::string_view message);
  void warning(std::string_view message);
  /// `step_id` is this step's, or that of a step inside it.
  void add_summary(std::string step_id, std::string_view markdown);

  void rename(std::string_view name);
  /// What ran, for GitHub's statistics.
  void describe(std::string type, std::string action, std::string ref = {});
  void start();
  void complete(Conclusion conclusion);
  const protocol::StepReport& report() const { return report_; }

 private:
  friend class Timeline;

  Timeline* timeline_;
  protocol::StepReport report_;
  Uploader::Log* log_;
  std::array<int, 3> annotation_counts_{};
  bool changed_ = false;
};

/// All that a job tells the server while it runs: its steps, its logs and the live feed.
class Timeline {
 public:
  /// The pointers must outlive it.
  Timeline(protocol::Results* results, LiveFeed* feed, const Masker* masker, Fd spool_file,
           protocol::RetryPolicy policy = {});

  StepLog* add_step(protocol::StepReport report);
  /// Asks now where the log of a step is to go, which may be yet to be added.
  void expect_step(const std::string& id) { uploader_.expect(uploader_.open_log(id)); }
  /// `copy` must outlive the last line.
  void copy_to(LogCopy* copy) { copy_ = copy; }
  /// For a server whose followers read the stored log where the feed has a gap.
  void store_unfed_lines() { stores_unfed_lines_ = true; }
  void show_debug_lines() { debugging_ = true; }
  void add_diagnostics(std::string zip) { uploader_.add_diagnostics(std::move(zip)); }

  /// Until it is cancelled.
  Task<> run();
  /// Gives the server a moment to learn that the job runs: it issues OIDC tokens only to a job that does.
  Task<> wait_for_first_update();
  /// Closes the job's log, and waits until the server has everything or has taken nothing for `patience`.
  Task<> finish(Duration patience);

  /// The completed steps, in the order of their numbers.
  std::vector<protocol::StepReport> step_reports() const;
  /// All of them, as they stand.
  std::vector<const protocol::StepReport*> steps() const;
  Task<> wait_for_step_change() { return step_changed_.wait(); }
  /// What of the log was lost, and why.
  std::vector<std::string> losses() const;

 private:
  friend class StepLog;

  void append(StepLog& step, std::string_view text);
  void note_change(StepLog& step);
  const std::string& timestamp();
  Task<> send_updates();
  Task<> wait_for_full_update();

  protocol::Results* results_;
  LiveFeed* feed_;
  bool stores_unfed_lines_ = false;
  LogCopy* copy_ = nullptr;
  const Masker* masker_;
  protocol::RetryPolicy policy_;
  LogSpool spool_;
  Uploader uploader_;
  Uploader::Log* job_log_;
  std::list<StepLog> steps_;
  std::deque<StepLog*> changed_steps_;
  bool debugging_ = false;
  std::string masked_;
  WallTime stamped_at_;
  std::string timestamp_;
  Notifier step_changed_;
  Event first_update_sent_;
  Event finishing_;
  Event updates_finished_;
};

}  // namespace harrier::worker
