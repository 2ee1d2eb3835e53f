#include "daemon/jobs/worker_watch.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace harrier::daemon {

using namespace std::chrono_literals;

Duration WorkerWatch::interval() const {
  return std::clamp<Duration>(std::min(limits_.grace, limits_.silence) / 5, 100ms, 3s);
}

void WorkerWatch::note_cancellation(Duration time_for_steps) {
  // For the signals to its last step, its containers' removal and its devices' check.
  constexpr Duration time_to_clean_up = 1min;
  time_left_ = std::min(time_left_.value_or(Duration::max()), time_for_steps + time_to_clean_up + limits_.grace);
}

std::string WorkerWatch::look(bool owes_answer, bool is_past_steps) {
  silent_for_ = owes_answer ? silent_for_ + interval() : Duration();
  if (owes_answer && silent_for_ >= (time_left_ ? std::min(limits_.grace, limits_.silence) : limits_.silence))
    return fmt::format("did not answer for {}, and was ended", format_duration(silent_for_));
  // One that waits for a server to take its log holds nothing but its runner, and has a limit of its own.
  if (!time_left_ || is_past_steps) return {};
  *time_left_ -= interval();
  return *time_left_ > Duration() ? "" : "outlived the job's cancellation, and was ended";
}

bool WorkerWatch::is_in_doubt() const {
  return !time_left_ && silent_for_ > Duration() && silent_for_ >= limits_.grace;
}

}  // namespace harrier::daemon
