#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/os/host.hpp"
#include "base/text/regex.hpp"
#include "container/names.hpp"
#include "protocol/job/job_report.hpp"

namespace harrier::worker {

/// Turns lines of a tool's output into annotations.
struct ProblemMatcher {
  enum Field : std::size_t { file, line, column, severity, code, message, from_path, field_count };
  /// What the lines so far have said, by Field.
  using Findings = std::array<std::optional<std::string>, field_count>;

  struct Pattern {
    Regex regex;
    /// The group that gives each Field.
    std::array<std::optional<std::size_t>, field_count> groups;
    bool loop = false;
  };

  std::string owner;
  std::string default_severity;
  std::string default_from_path;
  std::vector<Pattern> patterns;
};

/// Reads a matcher file as it was saved. Throws an Error that says what is wrong.
std::vector<ProblemMatcher> parse_problem_matchers(std::string_view bytes);

/// The matchers of a job, the newest first.
class ProblemMatchers {
 public:
  void add(std::vector<ProblemMatcher> matchers);
  void remove(std::string_view owner);
  const std::vector<std::shared_ptr<const ProblemMatcher>>& all() const { return matchers_; }

 private:
  std::vector<std::shared_ptr<const ProblemMatcher>> matchers_;
};

/// Tells which files belong to the workflow's repository.
struct Checkout {
  fs::path workspace;
  std::string server_url;
  std::string repository;
  /// For the output of a step in a container.
  container::PathMap paths;

  /// The file's path within its clone; empty if it does not exist, or lies in no clone of this repository.
  std::string path_in_repository(const fs::path& file) const;
};

/// Runs a job's matchers over one stream of one step.
class ProblemScanner {
 public:
  /// `on_too_costly` hears of a matcher that was dropped for the rest of the job.
  ProblemScanner(ProblemMatchers* matchers, Checkout checkout,
                 std::function<void(const std::string& owner)> on_too_costly);

  /// Nothing else runs until the lines of one piece of output are through. So a matcher gets its second for all of
  /// them.
  void begin_piece() { spent_.clear(); }
  /// `text` must be valid UTF-8.
  std::optional<protocol::Annotation> scan(std::string_view text);

 private:
  using Findings = ProblemMatcher::Findings;
  using Progress = std::vector<std::optional<Findings>>;

  static std::optional<Findings> advance(const ProblemMatcher& matcher, Progress& progress, std::string_view text);
  std::optional<protocol::Annotation> to_annotation(const ProblemMatcher& matcher, const Findings& findings) const;

  void charge(const ProblemMatcher& matcher, SteadyClock::duration time, std::size_t line_size);

  ProblemMatchers* matchers_;
  /// In seconds of processor time.
  std::map<const ProblemMatcher*, double> spent_;
  std::chrono::microseconds last_charged_ = processor_time();
  Checkout checkout_;
  std::function<void(const std::string&)> on_too_costly_;
  /// For matchers of several lines: what had been found when each pattern but the last matched the line before.
  std::map<std::shared_ptr<const ProblemMatcher>, Progress> progress_;
};

}  // namespace harrier::worker
