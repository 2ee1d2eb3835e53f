#include "worker/note_taker.hpp"

#include "base/text/unicode.hpp"

namespace harrier::worker {

Task<> NoteTaker::follow(Timeline* timeline) {
  while (supervisor_ != nullptr) {
    // So a short job costs one note.
    co_await sleep_for(std::chrono::milliseconds(500));
    if (!is_concluded_) send(timeline->steps(), {});
    co_await with_timeout(timeline->wait_for_step_change(), std::chrono::seconds(15));
  }
}

void NoteTaker::conclude(const protocol::JobReport& report, std::vector<std::string> faults) {
  is_concluded_ = true;
  std::vector<const protocol::StepReport*> steps;
  for (const protocol::StepReport& step : report.steps) steps.push_back(&step);
  std::erase(faults, "");
  send(steps, {.result = std::string(protocol::conclusion_name(report.conclusion)),
               .ended = unix_milliseconds(),
               .faults = std::move(faults)});
}

void NoteTaker::send(const std::vector<const protocol::StepReport*>& steps, link::WorkerNotes notes) const {
  // These keep the notes within their limit, even if every character must be escaped.
  constexpr std::size_t most_steps = 250;
  constexpr std::size_t longest_name = 120;
  if (supervisor_ == nullptr) return;
  const auto time = [](const std::optional<WallTime>& moment) { return moment ? unix_milliseconds(*moment) : 0; };
  for (const protocol::StepReport* step : steps) {
    if (notes.steps.size() == most_steps) break;
    notes.steps.push_back({std::string(utf16_prefix(step->name, longest_name)), time(step->started_at),
                           time(step->completed_at),
                           std::string(step->completed_at ? protocol::conclusion_name(step->conclusion) : "")});
  }
  supervisor_->keep_notes(link::encode_notes(notes));
}

}  // namespace harrier::worker
