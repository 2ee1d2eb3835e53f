#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace harrier::hub {

/// One thing that happened in a run. docs/hub.md lists the fields of each type.
struct RunEvent {
  /// `unknown` is a type of a newer hub.
  enum class Type { run_started, job_queued, job_started, step, log, note, job_finished, run_finished, unknown };

  Type type = Type::unknown;
  /// Milliseconds since 1970.
  std::int64_t time = 0;
  /// The job's number in its run, from 1; 0 for the run itself.
  std::int64_t job = 0;
  std::string name;
  std::string trigger;
  std::vector<std::string> labels;
  std::string group;
  std::string runner;
  std::string conclusion;
  /// Why a job ended, where the hub decided it; or a note's text.
  std::string message;
  /// Whole lines, each with its newline.
  std::string lines;
};

/// A line of JSON; for a `log` event its `bytes` of lines follow as they are, so that no log is escaped.
std::string encode_event(const RunEvent& event);

/// Turns a run's event stream, in pieces of any size, back into events.
class EventDecoder {
 public:
  /// The events that are whole after `bytes`. Throws Error if the stream is malformed.
  std::vector<RunEvent> feed(std::string_view bytes);

 private:
  std::string pending_;
};

/// The file that holds a run's events, which followers read while it grows.
class EventLog {
 public:
  /// `on_growth` is called after each event.
  EventLog(const std::filesystem::path& file, std::function<void()> on_growth);

  /// Sets the event's time. It never throws, since a full disk must not stop jobs from ending: see broken().
  void append(RunEvent event);
  std::uint64_t size() const { return size_; }
  /// A write has failed, and every event since is lost.
  bool broken() const { return !file_; }

 private:
  std::ofstream file_;
  std::function<void()> on_growth_;
  std::uint64_t size_ = 0;
};

}  // namespace harrier::hub
