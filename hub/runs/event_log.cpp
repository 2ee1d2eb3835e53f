#include "hub/runs/event_log.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "base/time.hpp"

namespace harrier::hub {
namespace {

constexpr std::array<std::string_view, 8> type_names{"run_started", "job_queued", "job_started",  "step",
                                                     "log",         "note",       "job_finished", "run_finished"};

constexpr std::array<std::pair<std::string_view, std::string RunEvent::*>, 6> text_fields{{
    {"name", &RunEvent::name},
    {"trigger", &RunEvent::trigger},
    {"group", &RunEvent::group},
    {"runner", &RunEvent::runner},
    {"conclusion", &RunEvent::conclusion},
    {"message", &RunEvent::message},
}};

}  // namespace

std::string encode_event(const RunEvent& event) {
  Json head{{"type", type_names.at(static_cast<std::size_t>(event.type))}, {"time", event.time}};
  if (event.job != 0) head["job"] = event.job;
  for (const auto& [name, field] : text_fields) {
    if (!(event.*field).empty()) head[name] = event.*field;
  }
  if (!event.labels.empty()) head["labels"] = event.labels;
  if (!event.lines.empty()) head["bytes"] = event.lines.size();
  return dump_json(head) + '\n' + event.lines;
}

std::vector<RunEvent> EventDecoder::feed(std::string_view bytes) {
  pending_ += bytes;
  std::vector<RunEvent> events;
  std::string_view rest = pending_;
  for (auto end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
    const Json head = parse_json(rest.substr(0, end), "an event from the hub");
    const auto size = static_cast<std::size_t>(json_integer(head, "bytes"));
    if (rest.size() - end - 1 < size) break;
    RunEvent& event = events.emplace_back();
    event.type =
        static_cast<RunEvent::Type>(std::ranges::find(type_names, json_string(head, "type")) - type_names.begin());
    event.time = json_integer(head, "time");
    event.job = json_integer(head, "job");
    for (const auto& [name, field] : text_fields) event.*field = json_string(head, name);
    event.labels = json_strings(head, "labels");
    event.lines = rest.substr(end + 1, size);
    rest.remove_prefix(end + 1 + size);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return events;
}

EventLog::EventLog(const std::filesystem::path& file, std::function<void()> on_growth)
    : file_(file, std::ios::binary), on_growth_(std::move(on_growth)) {
  if (!file_) throw_errno("create " + file.string());
}

void EventLog::append(RunEvent event) {
  event.time = std::chrono::duration_cast<Duration>(WallClock::now().time_since_epoch()).count();
  const std::string bytes = encode_event(event);
  file_.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush();
  if (file_) size_ += bytes.size();
  on_growth_();
}

}  // namespace harrier::hub
