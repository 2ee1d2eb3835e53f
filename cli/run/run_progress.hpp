#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "hub/runs/event_log.hpp"

namespace harrier::cli {

struct Terminal {
  std::size_t columns = 80;
  std::size_t rows = 24;
  bool colour = true;
};

/// Turns a run's events into what `harrier run` prints: plain lines for a pipe; for a terminal, lines marked with
/// their job above a list of what is running. Of the escape sequences in a log, only colours reach a terminal.
class RunProgress {
 public:
  /// Nothing for a pipe. Call it again when the window has changed size.
  void set_terminal(std::optional<Terminal> terminal) { terminal_ = terminal; }

  void add(const hub::RunEvent& event);
  /// What to print for the events since the last call. `now` is in milliseconds since 1970.
  std::string take_output(std::int64_t now);
  /// Like take_output(), but it leaves no list of running jobs on the screen.
  std::string take_last_output();

 private:
  struct Job {
    std::string name;
    std::string runner;
    std::string step;
    std::string conclusion;
    std::int64_t started = 0;
    std::int64_t finished = 0;
    bool is_folding = false;
  };

  std::string paint(std::string_view code, std::string_view text) const;
  void start_job_line(std::int64_t job);
  void add_line(std::int64_t job, std::string_view line);
  void add_lines(std::int64_t job, std::string_view lines);
  void finish_job(const hub::RunEvent& event);
  void add_table(const hub::RunEvent& end);
  std::string status_lines(std::int64_t now);

  std::optional<Terminal> terminal_;
  std::map<std::int64_t, Job> jobs_;
  std::int64_t run_started_ = 0;
  /// The job whose lines were printed last.
  std::int64_t speaking_job_ = 0;
  std::size_t name_width_ = 0;
  std::size_t status_rows_ = 0;
  std::string output_;
};

}  // namespace harrier::cli
