#include "worker/log/problem_matchers.hpp"

#include <algorithm>

#include "base/net/url.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"
#include "workflow/value.hpp"

namespace harrier::worker {
namespace {

using protocol::Annotation;
using workflow::Value;

constexpr std::array field_names{"file", "line", "column", "severity", "code", "message", "fromPath"};

std::optional<Annotation::Level> level_named(std::string_view severity) {
  if (severity.empty() || iequals(severity, "error")) return Annotation::Level::failure;
  if (iequals(severity, "warning")) return Annotation::Level::warning;
  if (iequals(severity, "notice")) return Annotation::Level::notice;
  return std::nullopt;
}

ProblemMatcher::Pattern read_pattern(const Value& source, std::array<bool, ProblemMatcher::field_count>& is_set) {
  // Unlike mask patterns, the official runner reads these with RegexOptions.ECMAScript.
  ProblemMatcher::Pattern pattern{.regex = Regex(source["regexp"].to_string(), Regex::Classes::ascii),
                                  .loop = iequals(source["loop"].to_string(), "true")};
  for (std::size_t field = 0; field < field_names.size(); ++field) {
    const Value& group = source[field_names[field]];
    if (group.is_null()) continue;
    if (std::exchange(is_set[field], true)) throw Error("The property '{}' is set twice", field_names[field]);
    const double number = group.to_number();
    if (!(number >= 0 && number <= static_cast<double>(pattern.regex.group_count()))) {
      throw Error("The property '{}' is set to {} which is out of range", field_names[field], group.to_string());
    }
    pattern.groups[field] = static_cast<std::size_t>(number);
  }
  return pattern;
}

ProblemMatcher read_matcher(const Value& source) {
  ProblemMatcher matcher{source["owner"].to_string(), source["severity"].to_string(), source["fromPath"].to_string()};
  if (matcher.owner.empty()) throw Error("Owner must not be empty");
  if (!level_named(matcher.default_severity)) {
    throw Error("Matcher '{}' contains unexpected default severity '{}'", matcher.owner, matcher.default_severity);
  }
  const workflow::Array& patterns = source["pattern"].array();
  if (patterns.empty()) throw Error("Matcher '{}' does not contain any patterns", matcher.owner);
  std::array<bool, ProblemMatcher::field_count> is_set{};
  for (const Value& entry : patterns) {
    const ProblemMatcher::Pattern& pattern = matcher.patterns.emplace_back(read_pattern(entry, is_set));
    if (pattern.loop && (patterns.size() == 1 || &entry != &patterns.back())) {
      throw Error("Only the last pattern in a multiline matcher may set 'loop'");
    }
    if (pattern.loop && !pattern.groups[ProblemMatcher::message]) throw Error("The loop pattern must set 'message'");
  }
  if (!is_set[ProblemMatcher::message]) throw Error("At least one pattern must set 'message'");
  return matcher;
}

}  // namespace

std::vector<ProblemMatcher> parse_problem_matchers(std::string_view bytes) {
  const Value file = workflow::from_json(decode_text_file(bytes));
  std::vector<ProblemMatcher> matchers;
  IgnoreCaseMap<bool> owners;
  for (const Value& source : file["problemMatcher"].array()) {
    const std::string& owner = matchers.emplace_back(read_matcher(source)).owner;
    if (!owners.emplace(owner, true).second) throw Error("Duplicate owner name '{}'", owner);
  }
  return matchers;
}

void ProblemMatchers::add(std::vector<ProblemMatcher> matchers) {
  for (auto matcher = matchers.rbegin(); matcher != matchers.rend(); ++matcher) {
    remove(matcher->owner);
    matchers_.insert(matchers_.begin(), std::make_shared<const ProblemMatcher>(std::move(*matcher)));
  }
}

void ProblemMatchers::remove(std::string_view owner) {
  std::erase_if(matchers_, [&](const auto& matcher) { return iequals(matcher->owner, owner); });
}

std::string Checkout::path_in_repository(const fs::path& file) const {
  const fs::path path = (workspace / paths.to_host(file.string())).lexically_normal();
  if (!is_file(path)) return {};
  const std::string over_https = fmt::format("url = {}/{}", server_url, repository);
  const std::string over_ssh =
      fmt::format("url = git@{}:{}.git", Url::parse(server_url).value_or(Url()).host, repository);
  for (fs::path folder = path.parent_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (!is_file(folder / ".git/config")) continue;
    try {
      for (const std::string& line : split_list(read_file(folder / ".git/config"), "\n")) {
        if (iequals(line, over_https) || iequals(line, over_ssh))
          return path.lexically_relative(folder).generic_string();
      }
    } catch (const Error&) {
      // An annotation with no file is still worth having.
    }
    break;
  }
  return {};
}

ProblemScanner::ProblemScanner(ProblemMatchers* matchers, Checkout checkout,
                               std::function<void(const std::string&)> on_too_costly)
    : matchers_(matchers), checkout_(std::move(checkout)), on_too_costly_(std::move(on_too_costly)) {}

std::optional<ProblemScanner::Findings> ProblemScanner::advance(const ProblemMatcher& matcher, Progress& progress,
                                                                std::string_view text) {
  const std::size_t last = matcher.patterns.size() - 1;
  Progress next(last);
  for (std::size_t at = last + 1; at-- > 0;) {
    if (at > 0 && (progress.empty() || !progress[at - 1])) continue;
    const ProblemMatcher::Pattern& pattern = matcher.patterns[at];
    const std::optional<Regex::Groups> groups = pattern.regex.search(text);
    if (!groups) continue;
    Findings findings = at > 0 ? *progress[at - 1] : Findings();
    for (std::size_t field = 0; field < findings.size(); ++field) {
      if (pattern.groups[field]) findings[field] = (*groups)[*pattern.groups[field]];
    }
    if (at < last) {
      next[at] = std::move(findings);
      continue;
    }
    if (pattern.loop) next[at - 1] = std::move(progress[at - 1]);
    progress = std::move(next);
    return findings;
  }
  progress = std::move(next);
  return std::nullopt;
}

std::optional<Annotation> ProblemScanner::to_annotation(const ProblemMatcher& matcher, const Findings& findings) const {
  const auto found = [&](ProblemMatcher::Field field, const std::string& fallback = {}) {
    return findings[field] && !findings[field]->empty() ? *findings[field] : fallback;
  };
  const std::optional<Annotation::Level> level = level_named(found(ProblemMatcher::severity, matcher.default_severity));
  if (!level || trim(found(ProblemMatcher::message)).empty()) return std::nullopt;
  Annotation annotation{.level = *level, .message = found(ProblemMatcher::message)};
  annotation.start_line = annotation.end_line =
      std::max<std::int64_t>(0, parse_integer(found(ProblemMatcher::line)).value_or(0));
  annotation.start_column = annotation.end_column =
      std::max<std::int64_t>(0, parse_integer(found(ProblemMatcher::column)).value_or(0));
  if (const std::string file = found(ProblemMatcher::file); !trim(file).empty()) {
    const fs::path from = found(ProblemMatcher::from_path, matcher.default_from_path);
    annotation.path = checkout_.path_in_repository(from.parent_path() / file);
  }
  return annotation;
}

void ProblemScanner::charge(const ProblemMatcher& matcher, SteadyClock::duration time, std::size_t line_size) {
  // The processor's clock costs a system call, but a worker that was merely kept waiting must not lose a matcher.
  if (time < std::chrono::microseconds(50)) return;
  const std::chrono::microseconds now = processor_time();
  const double used = std::chrono::duration<double>(now - std::exchange(last_charged_, now)).count();
  const double allowed_for_size = static_cast<double>(line_size) / (4 << 20);
  double& spent = spent_[&matcher];
  spent += std::min(used, std::chrono::duration<double>(time).count()) - allowed_for_size;
  if (spent > 1) throw RegexTooCostly("it takes too long");
}

std::optional<Annotation> ProblemScanner::scan(std::string_view text) {
  for (std::size_t at = 0; at < matchers_->all().size(); ++at) {
    const std::shared_ptr<const ProblemMatcher> matcher = matchers_->all()[at];
    try {
      const SteadyClock::time_point start = SteadyClock::now();
      const std::optional<Findings> findings = advance(*matcher, progress_[matcher], text);
      charge(*matcher, SteadyClock::now() - start, text.size());
      if (!findings) continue;
      std::erase_if(progress_, [&](const auto& other) { return other.first != matcher; });
      if (std::optional<Annotation> annotation = to_annotation(*matcher, *findings)) return annotation;
    } catch (const RegexTooCostly&) {
      matchers_->remove(matcher->owner);
      on_too_costly_(matcher->owner);
      --at;
    }
  }
  return std::nullopt;
}

}  // namespace harrier::worker
