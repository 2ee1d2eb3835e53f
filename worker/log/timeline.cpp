#include "worker/log/timeline.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text/unicode.hpp"

namespace harrier::worker {
namespace {

using namespace std::chrono_literals;

// The official runner's limits and pace.
constexpr int most_annotations_of_level = 10;
constexpr std::size_t longest_annotation = 4096;
constexpr std::size_t most_steps_in_update = 25;
constexpr Duration between_updates = 500ms;
/// The job's result repeats every step, so the last update is not worth a long wait.
constexpr Duration last_update_limit = 10s;

}  // namespace

StepLog::StepLog(Timeline* timeline, protocol::StepReport report)
    : timeline_(timeline), report_(std::move(report)), log_(timeline->uploader_.open_log(report_.id)) {
  rename(std::exchange(report_.name, {}));
}

void StepLog::write(std::string_view text) {
  if (is_valid_utf8(text)) return write_valid(text);
  write_valid(repair_utf8(text));
}

void StepLog::write_valid(std::string_view text) {
  if (!report_.completed_at) timeline_->append(*this, timeline_->masker_->mask(text, timeline_->masked_));
}

void StepLog::debug(std::string_view text) {
  if (!timeline_->debugging_) return;
  const std::string unified = replace_all(text, "\r\n", "\n");
  for (const std::string_view line : split(unified, '\n')) write("##[debug]" + std::string(line));
}

void StepLog::annotate(Annotation annotation, std::string_view log_text) {
  constexpr std::array tags{"##[notice]", "##[warning]", "##[error]"};
  const auto level = static_cast<std::size_t>(annotation.level);
  const Masker& masker = *timeline_->masker_;
  annotation.message = std::string(utf16_prefix(masker.mask(annotation.message), longest_annotation));
  if (annotation.path.empty() && annotation.start_line == 0) {
    annotation.start_line = annotation.end_line = static_cast<std::int64_t>(log_->lines + 1);
  }
  if (log_text.empty()) log_text = annotation.message;
  if (!log_text.empty()) write(tags.at(level) + std::string(log_text));
  if (trim(annotation.message).empty() || ++annotation_counts_.at(level) > most_annotations_of_level) return;
  annotation.title = masker.mask(annotation.title);
  annotation.path = masker.mask(annotation.path);
  report_.annotations.push_back(std::move(annotation));
}

void StepLog::error(std::string_view message) {
  annotate({.level = Annotation::Level::failure, .message = std::string(message)});
}

void StepLog::warning(std::string_view message) {
  annotate({.level = Annotation::Level::warning, .message = std::string(message)});
}

void StepLog::add_summary(std::string step_id, std::string_view markdown) {
  std::string masked = timeline_->masker_->mask(replace_all(markdown, "\r\n", "\n"));
  if (!masked.ends_with('\n')) masked += '\n';
  timeline_->uploader_.add_summary(std::move(step_id), replace_all(masked, "\n", platform().line_end));
}

void StepLog::rename(std::string_view name) {
  std::string masked = timeline_->masker_->mask(name);
  if (masked == report_.name) return;
  report_.name = std::move(masked);
  timeline_->note_change(*this);
}

void StepLog::describe(std::string type, std::string action, std::string ref) {
  report_.type = std::move(type);
  report_.action = timeline_->masker_->mask(action);
  report_.ref = std::move(ref);
}

void StepLog::start() {
  report_.started_at = WallClock::now();
  timeline_->note_change(*this);
}

void StepLog::complete(Conclusion conclusion) {
  if (report_.completed_at) return;
  if (!report_.started_at) start();
  report_.conclusion = conclusion;
  report_.completed_at = WallClock::now();
  timeline_->uploader_.close(log_);
  timeline_->note_change(*this);
}

Timeline::Timeline(protocol::Results* results, LiveFeed* feed, const Masker* masker, Fd spool_file,
                   protocol::RetryPolicy policy)
    : results_(results),
      feed_(feed),
      masker_(masker),
      policy_(policy),
      spool_(std::move(spool_file)),
      uploader_(results, &spool_, policy),
      job_log_(uploader_.open_log("")) {}

StepLog* Timeline::add_step(protocol::StepReport report) {
  StepLog& step = steps_.emplace_back(this, std::move(report));
  note_change(step);
  return &step;
}

const std::string& Timeline::timestamp() {
  // Formatting costs more than the rest of a line's way, and lines that were read together share a time anyway.
  const WallTime now = WallClock::now();
  if (now < stamped_at_ || now - stamped_at_ > 100us) {
    stamped_at_ = now;
    timestamp_ = format_time(now, 7) + ' ';
  }
  return timestamp_;
}

void Timeline::append(StepLog& step, std::string_view text) {
  const std::string& time = timestamp();
  if (copy_ != nullptr) copy_->add(time, text);
  const std::uint64_t offset = spool_.end();
  if (!spool_.append({time, text, "\n"})) return;
  std::uint64_t lines = 0;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find('\n', begin), text.size());
    const bool is_fed = feed_->add(step.report_.id, step.log_->lines + ++lines, text.substr(begin, end - begin));
    if (!is_fed && stores_unfed_lines_) step.log_->urgent = true;
    begin = end + 1;
  }
  uploader_.extend(step.log_, offset, spool_.end() - offset, lines);
  uploader_.extend(job_log_, offset, spool_.end() - offset, lines);
}

void Timeline::note_change(StepLog& step) {
  if (std::exchange(step.changed_, true)) return;
  changed_steps_.push_back(&step);
  step_changed_.notify_all();
}

Task<> Timeline::run() {
  const Loop loop = co_await current_loop;
  TaskGroup senders(loop);
  senders.spawn(send_updates());
  senders.spawn(feed_->run());
  co_await senders.run(uploader_.run());
}

Task<> Timeline::send_updates() {
  for (protocol::Backoff backoff(policy_); !finishing_.is_set() || !changed_steps_.empty();) {
    if (changed_steps_.empty()) {
      co_await step_changed_.wait();
      continue;
    }
    std::vector<StepLog*> sent;
    std::vector<protocol::StepReport> reports;
    for (; !changed_steps_.empty() && sent.size() < most_steps_in_update; changed_steps_.pop_front()) {
      sent.push_back(changed_steps_.front());
      sent.back()->changed_ = false;
      reports.push_back(sent.back()->report_);
    }
    const bool sent_all = changed_steps_.empty();
    std::optional<Duration> retry_wait;
    try {
      co_await results_->update_steps(std::move(reports));
      backoff.reset();
    } catch (const protocol::ServiceError& error) {
      log_debug("{}", error.what());
      if (error.may_pass()) retry_wait = backoff.next_wait(error.retry_after);
    }
    first_update_sent_.set();
    if (retry_wait) {
      for (StepLog* step : sent) note_change(*step);
      co_await sleep_for(*retry_wait);
    } else if (sent_all) {
      co_await with_timeout(wait_for_full_update(), between_updates);
    }
  }
  updates_finished_.set();
}

/// More would queue up behind each other, a round trip each.
Task<> Timeline::wait_for_full_update() {
  while (!finishing_.is_set() && changed_steps_.size() < most_steps_in_update) co_await step_changed_.wait();
}

Task<> Timeline::wait_for_first_update() {
  co_await first_update_sent_.wait_for(1s);
}

Task<> Timeline::finish(Duration patience) {
  uploader_.close(job_log_);
  finishing_.set();
  step_changed_.notify_all();
  co_await feed_->finish();
  co_await uploader_.wait_until_stored(patience);
  co_await updates_finished_.wait_for(std::min(patience, last_update_limit));
}

std::vector<const protocol::StepReport*> Timeline::steps() const {
  std::vector<const protocol::StepReport*> all;
  for (const StepLog& step : steps_) all.push_back(&step.report_);
  std::ranges::stable_sort(all, {}, &protocol::StepReport::number);
  return all;
}

std::vector<protocol::StepReport> Timeline::step_reports() const {
  std::vector<protocol::StepReport> reports;
  for (const protocol::StepReport* step : steps()) {
    if (step->completed_at) reports.push_back(*step);
  }
  return reports;
}

std::vector<std::string> Timeline::losses() const {
  std::vector<std::string> losses;
  if (!spool_.failure().empty()) losses.push_back("Log lines were lost, because the runner " + spool_.failure());
  if (!uploader_.failure().empty())
    losses.push_back("Part of the log or of a summary was not stored: " + uploader_.failure());
  return losses;
}

}  // namespace harrier::worker
