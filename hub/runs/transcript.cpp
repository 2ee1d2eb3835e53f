#include "hub/runs/transcript.hpp"

#include <algorithm>
#include <fstream>
#include <limits>

#include <utility>
#include "base/text/text.hpp"

namespace harrier::hub {
namespace {

constexpr std::size_t log_piece_bytes = 256 << 10;
/// Past these, the feed is ignored and the logs alone are shown.
constexpr std::size_t max_feed_bytes = 2 << 20;
constexpr std::size_t max_lines_ahead = 1 << 18;
/// Runners cut a longer line in the feed, and add "...".
constexpr std::size_t feed_line_limit = 1024;
/// The official runner fills a message only when it is behind, which is also when it drops lines.
constexpr std::size_t full_message_lines = 100;

std::string_view without_timestamp(std::string_view line) {
  constexpr std::size_t length = std::string_view("2026-01-01T00:00:00.0000000Z ").size();
  const bool stamped =
      line.size() >= length && line[4] == '-' && line[10] == 'T' && line[19] == '.' && line.substr(27, 2) == "Z ";
  return stamped ? line.substr(length) : line;
}

std::size_t hash_of(std::string_view line) {
  return std::hash<std::string_view>()(line);
}

}  // namespace

bool Transcript::InOrder::operator()(const Step* left, const Step* right) const {
  const auto rank = [](const Step* step) {
    return std::pair(step->number != 0 ? step->number : std::numeric_limits<std::int64_t>::max(), step->arrival);
  };
  return rank(left) < rank(right);
}

Transcript::Step& Transcript::step(const std::string& step_id) {
  const auto [found, is_new] = steps_.try_emplace(step_id);
  if (is_new) found->second.arrival = steps_.size();
  return found->second;
}

void Transcript::update_step(const std::string& step_id, std::int64_t number, StepState state, bool in_background) {
  Step& updated = step(step_id);
  // The number is the sets' key.
  const bool was_fresh = fresh_.erase(&updated) != 0;
  owing_.erase(&updated);
  updated.number = number;
  updated.state = std::max(updated.state, state);
  if (was_fresh) fresh_.insert(&updated);
  const bool comes_first = in_background ? updated.state == StepState::completed : updated.state != StepState::skipped;
  if (comes_first && !updated.ended && !updated.given_up) owing_.insert(&updated);
}

void Transcript::add_feed_lines(const std::string& step_id, std::int64_t first_line,
                                const std::vector<std::string>& lines) {
  Step& fed = step(step_id);
  if (fed.ended || first_line < 1 || first_line > std::numeric_limits<std::int32_t>::max()) return;
  const bool may_have_holes = feed_ == Feed::with_holes && lines.size() >= full_message_lines;
  std::int64_t number = first_line;
  for (const std::string& entry : lines) {
    const bool is_cut = entry.size() > feed_line_limit && entry.ends_with("...");
    for (const std::string_view line : split(entry, '\n')) {
      if (feed_bytes_ > max_feed_bytes) break;
      feed_bytes_ += sizeof(FeedLine) + line.size();
      fed.feed.push_back({.number = number++, .text = std::string(line), .trusted = !is_cut && !may_have_holes});
    }
  }
  fresh_.insert(&fed);
}

void Transcript::log_grew(const std::string& step_id, const std::filesystem::path& file, std::uint64_t size) {
  Step& logged = step(step_id);
  logged.file = file;
  logged.size = size;
  fresh_.insert(&logged);
  waiting_since_.reset();
}

void Transcript::log_ended(const std::string& step_id) {
  Step& logged = step(step_id);
  logged.ended = true;
  owing_.erase(&logged);
  fresh_.insert(&logged);
}

bool Transcript::must_wait(const Step& step) const {
  if (step.number == 0) return !step.given_up;
  return !owing_.empty() && InOrder()(*owing_.begin(), &step);
}

void Transcript::give_up_before(Step& step) {
  if (step.number == 0) step.given_up = true;
  while (step.number != 0 && must_wait(step)) owing_.extract(owing_.begin()).value()->given_up = true;
}

void Transcript::flush(Clock::time_point now) {
  if (waiting_since_ && now >= *waiting_since_ + patience) {
    for (Step* held : fresh_) give_up_before(*held);
  }
  for (auto next = fresh_.begin(); next != fresh_.end();) {
    if (must_wait(**next)) {
      ++next;
    } else {
      show(**next);
      next = fresh_.erase(next);
    }
  }
  drain();
  if (fresh_.empty()) {
    waiting_since_.reset();
  } else if (!waiting_since_) {
    waiting_since_ = now;
  }
}

std::optional<Transcript::Clock::time_point> Transcript::deadline() const {
  return waiting_since_ ? std::optional(*waiting_since_ + patience) : std::nullopt;
}

void Transcript::finish() {
  for (auto& [id, each] : steps_) fresh_.insert(&each);
  for (Step* each : fresh_) {
    const bool log_is_whole = std::exchange(each->ended, true);
    show_log(*each);
    // The runner is gone, so what the feed had is all that there will ever be.
    if (!log_is_whole) show_feed(*each, true);
  }
  drain();
  fresh_.clear();
  owing_.clear();
  steps_.clear();
  waiting_since_.reset();
}

void Transcript::show(Step& step) {
  show_log(step);
  show_feed(step, false);
}

void Transcript::show_log(Step& step) {
  if (step.offset < step.size) {
    std::ifstream file(step.file, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(step.offset));
    std::string buffer(std::min<std::uint64_t>(log_piece_bytes, step.size - step.offset), '\0');
    while (file && step.offset < step.size) {
      const std::uint64_t wanted = std::min<std::uint64_t>(buffer.size(), step.size - step.offset);
      file.read(buffer.data(), static_cast<std::streamsize>(wanted));
      std::string_view rest(buffer.data(), static_cast<std::size_t>(file.gcount()));
      step.offset += rest.size();
      for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
        if (step.partial_line.empty()) {
          show_log_line(step, rest.substr(0, end));
        } else {
          step.partial_line += rest.substr(0, end);
          show_log_line(step, std::exchange(step.partial_line, {}));
        }
        rest.remove_prefix(end + 1);
      }
      step.partial_line += rest;
    }
  }
  if (step.ended && !step.partial_line.empty()) show_log_line(step, std::exchange(step.partial_line, {}));
}

void Transcript::show_log_line(Step& step, std::string_view line) {
  ++step.lines_read;
  // A runner on Windows stores CRLF, and feeds the line without it.
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::string_view text = without_timestamp(line);
  const bool was_shown = !step.ahead.empty() && (feed_ == Feed::exact || step.ahead.front() == hash_of(text) ||
                                                 step.ahead.front() == hash_of(line));
  if (was_shown) {
    step.ahead.pop_front();
  } else {
    put(text);
  }
}

void Transcript::show_feed(Step& step, bool is_last_chance) {
  while (!step.feed.empty()) {
    const FeedLine& line = step.feed.front();
    const std::int64_t due = step.lines_read + static_cast<std::int64_t>(step.ahead.size()) + 1;
    if (line.number >= due && (is_last_chance || !step.ended)) {
      const bool is_next = line.number == due && line.trusted && step.ahead.size() < max_lines_ahead;
      if (!is_next && !is_last_chance) return;
      put(line.text);
      step.ahead.push_back(hash_of(line.text));
    }
    feed_bytes_ -= sizeof(FeedLine) + line.text.size();
    step.feed.pop_front();
  }
}

void Transcript::put(std::string_view line) {
  output_ += line;
  output_ += '\n';
  if (output_.size() >= log_piece_bytes) drain();
}

void Transcript::drain() {
  if (!output_.empty()) sink_(std::exchange(output_, {}));
}

}  // namespace harrier::hub
