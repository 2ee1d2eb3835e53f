#include "cli/run/run_progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/text/columns.hpp"
#include "base/text/text.hpp"

namespace harrier::cli {
namespace {

using Type = hub::RunEvent::Type;

constexpr std::size_t max_name_width = 24;
constexpr std::array<std::string_view, 5> job_colours{"36", "35", "34", "33", "32"};

struct Marker {
  std::string_view tag;
  std::string_view shown;
  std::string_view colour;
};

constexpr std::array markers{
    Marker{"##[group]", "▸ ", "1"},           Marker{"##[error]", "Error: ", "1;31"},
    Marker{"##[warning]", "Warning: ", "33"}, Marker{"##[notice]", "Notice: ", "36"},
    Marker{"##[debug]", "Debug: ", "2"},      Marker{"##[command]", "$ ", "34"},
    Marker{"[command]", "$ ", "34"},
};

/// A sum, which unlike a condition needs no branch.
int control_count(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return static_cast<int>(byte < 0x20) - static_cast<int>(byte == '\t') - static_cast<int>(byte == '\n') +
         static_cast<int>(byte == 0x7F);
}

/// The length of the escape sequence that `text` starts with.
std::size_t escape_length(std::string_view text) {
  if (text.starts_with("\x1B[")) {
    const auto last = text.find_first_not_of("0123456789:;<=>? !\"#$%&'()*+,-./", 2);
    return last != std::string_view::npos && text[last] >= '@' && text[last] <= '~' ? last + 1 : 1;
  }
  if (text.starts_with("\x1B]")) {
    const auto last = text.find_first_of("\a\x1B\n", 2);
    if (last != std::string_view::npos && text[last] == '\a') return last + 1;
    if (last != std::string_view::npos && text.substr(last, 2) == "\x1B\\") return last + 2;
  }
  return 1;
}

std::size_t plain_length(std::string_view text) {
  // Blocks of a fixed size, with no early exit, become vector instructions.
  constexpr std::size_t block = 32;
  std::size_t at = 0;
  for (; at + block <= text.size(); at += block) {
    unsigned char controls = 0;
    for (std::size_t i = 0; i < block; ++i) controls += control_count(text[at + i]);
    if (controls != 0) break;
  }
  while (at < text.size() && control_count(text[at]) == 0) ++at;
  return at;
}

void append_printable(std::string& output, std::string_view text, bool keep_colours) {
  while (true) {
    const std::size_t plain = plain_length(text);
    output.append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) return;
    const std::string_view sequence = text.substr(0, escape_length(text));
    if (keep_colours && sequence.starts_with("\x1B[") && sequence.ends_with('m')) output += sequence;
    text.remove_prefix(sequence.size());
  }
}

std::string one_line(std::string_view text) {
  std::string line;
  append_printable(line, text, false);
  std::ranges::replace(line, '\n', ' ');
  std::ranges::replace(line, '\t', ' ');
  return line;
}

std::string duration_text(std::int64_t milliseconds) {
  const std::int64_t seconds = std::max<std::int64_t>(milliseconds, 0) / 1000;
  if (seconds < 60) return fmt::format("{}.{}s", seconds, std::max<std::int64_t>(milliseconds, 0) % 1000 / 100);
  if (seconds < 3600) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h{:02}m", seconds / 3600, seconds % 3600 / 60);
}

std::string_view colour_of(std::string_view conclusion) {
  if (conclusion == "success") return "32";
  if (conclusion == "failure") return "1;31";
  return conclusion == "cancelled" ? "33" : "2";
}

}  // namespace

std::string RunProgress::paint(std::string_view code, std::string_view text) const {
  return terminal_ && terminal_->colour ? fmt::format("\x1B[{}m{}\x1B[0m", code, text) : std::string(text);
}

void RunProgress::add(const hub::RunEvent& event) {
  if (event.job != 0 && !jobs_.contains(event.job)) {
    const Job& job = jobs_[event.job] = Job{.name = one_line(event.name)};
    name_width_ = std::min(std::max(name_width_, display_width(job.name)), max_name_width);
  }
  switch (event.type) {
    case Type::run_started:
      run_started_ = event.time;
      output_ += paint("1", fmt::format("Running {} on {}", one_line(event.name), one_line(event.trigger))) + '\n';
      break;
    case Type::job_started:
      jobs_[event.job].runner = one_line(event.runner);
      jobs_[event.job].started = event.time;
      add_line(event.job, fmt::format("Started on {}", jobs_[event.job].runner));
      break;
    case Type::step: jobs_[event.job].step = one_line(event.name); break;
    case Type::log: add_lines(event.job, event.lines); break;
    case Type::note: add_lines(event.job, event.message + '\n'); break;
    case Type::job_finished: finish_job(event); break;
    case Type::run_finished: add_table(event); break;
    case Type::job_queued:
    case Type::unknown: break;
  }
}

void RunProgress::start_job_line(std::int64_t job) {
  if (job != 0 && terminal_) {
    const std::string_view colour = job_colours.at(static_cast<std::size_t>(job - 1) % job_colours.size());
    output_ += paint(colour, fit_to_width(jobs_[job].name, name_width_) + " │") + ' ';
  } else if (job != 0 && job != speaking_job_) {
    // A heading, not a prefix, so that a piped line is exactly what the step printed.
    output_ += fmt::format("==> {}\n", jobs_[job].name);
  }
  speaking_job_ = job;
}

void RunProgress::add_line(std::int64_t job, std::string_view line) {
  if (terminal_) {
    // The same twenty lines in every job would push the steps' output off the screen.
    bool& is_folding = jobs_[job].is_folding;
    is_folding = line != "##[endgroup]" && (is_folding || line == "##[group]GITHUB_TOKEN Permissions");
    if (is_folding || line == "##[endgroup]") return;
  }
  start_job_line(job);
  const auto* marker = std::ranges::find_if(markers, [&](const Marker& each) { return line.starts_with(each.tag); });
  if (terminal_ && marker != markers.end()) {
    output_ += paint(marker->colour, std::string(marker->shown) + one_line(line.substr(marker->tag.size())));
  } else {
    const bool colour = terminal_ && terminal_->colour;
    append_printable(output_, line, colour);
    if (colour && contains(line, "\x1B")) output_ += "\x1B[0m";
  }
  output_ += '\n';
}

void RunProgress::add_lines(std::int64_t job, std::string_view lines) {
  if (!terminal_) {
    start_job_line(job);
    append_printable(output_, lines, false);
    return;
  }
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  for (const std::string_view line : split(lines, '\n')) add_line(job, line);
}

void RunProgress::finish_job(const hub::RunEvent& event) {
  Job& job = jobs_[event.job];
  job.conclusion = one_line(event.conclusion);
  job.finished = event.time;
  if (!event.message.empty()) {
    add_lines(event.job, (job.conclusion == "failure" ? "##[error]" : "") + event.message + '\n');
  }
  start_job_line(event.job);
  output_ += fmt::format("Result: {}\n", paint(colour_of(job.conclusion), job.conclusion));
}

void RunProgress::add_table(const hub::RunEvent& end) {
  std::vector<std::array<std::string, 4>> rows{{"JOB", "RESULT", "RUNNER", "TIME"}};
  for (const auto& [number, job] : jobs_) {
    const bool ran = job.started != 0;
    rows.push_back(
        {job.name, job.conclusion, ran ? job.runner : "-", ran ? duration_text(job.finished - job.started) : "-"});
  }
  std::array<std::size_t, 3> widths{};
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      widths.at(column) = std::max(widths.at(column), display_width(row.at(column)));
    }
  }
  output_ += '\n';
  for (const auto& row : rows) {
    const std::string result = fit_to_width(row[1], widths[1]);
    output_ += fmt::format("{}  {}  {}  {}\n", fit_to_width(row[0], widths[0]),
                           &row == &rows.front() ? result : paint(colour_of(row[1]), result),
                           fit_to_width(row[2], widths[2]), row[3]);
  }
  output_ += fmt::format("\nRun result: {} in {}\n", paint(colour_of(end.conclusion), one_line(end.conclusion)),
                         duration_text(end.time - run_started_));
}

std::string RunProgress::status_lines(std::int64_t now) {
  std::vector<std::string> lines;
  std::size_t more_running = 0;
  std::size_t queued = 0;
  for (const auto& [number, job] : jobs_) {
    if (!job.conclusion.empty()) continue;
    if (job.started == 0) {
      ++queued;
    } else if (lines.size() >= terminal_->rows / 3) {
      ++more_running;
    } else {
      lines.push_back(fmt::format("● {} {:>6}  {}", fit_to_width(job.name, name_width_),
                                  duration_text(now - job.started), job.step));
    }
  }
  if (more_running != 0) lines.push_back(fmt::format("● {} more running", more_running));
  if (queued != 0) lines.push_back(fmt::format("○ {} waiting for a runner", queued));
  status_rows_ = lines.size();
  if (lines.empty()) return {};
  // Wrapping is off meanwhile: a row that wrapped could not be erased.
  std::string text = "\x1B[?7l";
  for (const std::string& line : lines) text += paint("1", trim_right(fit_to_width(line, terminal_->columns))) + '\n';
  return text + "\x1B[?7h";
}

std::string RunProgress::take_last_output() {
  if (status_rows_ != 0) output_.insert(0, fmt::format("\r\x1B[{}A\x1B[J", std::exchange(status_rows_, 0)));
  return std::exchange(output_, {});
}

std::string RunProgress::take_output(std::int64_t now) {
  std::string text = take_last_output();
  if (terminal_) text += status_lines(now);
  return text;
}

}  // namespace harrier::cli
