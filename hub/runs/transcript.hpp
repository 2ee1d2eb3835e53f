#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace harrier::hub {

/// Merges a job's live feed, which is prompt but lossy, with its stored step logs, which are whole but late, into one
/// text that has every line once and in order. Lines come from the feed while it has no gap, else from the logs.
class Transcript {
 public:
  using Clock = std::chrono::steady_clock;
  /// Takes whole lines, each with its newline.
  using Sink = std::function<void(std::string lines)>;

  /// Whether the lines of one feed message are always consecutive. The official runner leaves some out with no sign.
  enum class Feed { exact, with_holes };
  enum class StepState { pending, running, completed, skipped };

  /// How long a step's lines wait for news of the steps before it, while no log grows.
  static constexpr std::chrono::seconds patience{5};

  Transcript(Feed feed, Sink sink) : feed_(feed), sink_(std::move(sink)) {}

  void update_step(const std::string& step_id, std::int64_t number, StepState state, bool in_background);
  void add_feed_lines(const std::string& step_id, std::int64_t first_line, const std::vector<std::string>& lines);
  /// The step's log, whose lines start with timestamps, is now `size` bytes long.
  void log_grew(const std::string& step_id, const std::filesystem::path& file, std::uint64_t size);
  void log_ended(const std::string& step_id);

  /// Passes on all that is due. Call it after the calls above, and at deadline().
  void flush(Clock::time_point now);
  /// When lines that are held back will be let go; nothing if none are.
  std::optional<Clock::time_point> deadline() const;
  /// The job has ended: passes on all that is left.
  void finish();

 private:
  struct FeedLine {
    std::int64_t number = 0;
    std::string text;
    /// Whether it is certainly whole and in its place.
    bool trusted = true;
  };

  struct Step {
    /// 0 until an update has named the step.
    std::int64_t number = 0;
    std::size_t arrival = 0;
    StepState state = StepState::pending;
    /// It is not waited for, and does not wait to be named.
    bool given_up = false;

    std::deque<FeedLine> feed;
    /// Hashes of the lines that were shown from the feed and have not yet been met in the log.
    std::deque<std::size_t> ahead;

    std::filesystem::path file;
    std::uint64_t size = 0;
    std::uint64_t offset = 0;
    std::string partial_line;
    std::int64_t lines_read = 0;
    bool ended = false;
  };

  struct InOrder {
    bool operator()(const Step* left, const Step* right) const;
  };

  Step& step(const std::string& step_id);
  bool must_wait(const Step& step) const;
  void give_up_before(Step& step);
  void show(Step& step);
  void show_log(Step& step);
  void show_log_line(Step& step, std::string_view line);
  void show_feed(Step& step, bool is_last_chance);
  void put(std::string_view line);
  void drain();

  Feed feed_;
  Sink sink_;
  std::map<std::string, Step> steps_;
  /// Steps with something new to show.
  std::set<Step*, InOrder> fresh_;
  /// Steps whose log has not ended, though it will have before any later step begins. Those wait for them.
  std::set<Step*, InOrder> owing_;
  std::optional<Clock::time_point> waiting_since_;
  std::size_t feed_bytes_ = 0;
  std::string output_;
};

}  // namespace harrier::hub
