#include "daemon/web/page_answers.hpp"

#include <algorithm>

#include "base/os/descriptors.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "daemon/history/history_reader.hpp"

namespace harrier::daemon {
namespace {

std::int64_t since_in(const PageQuery& query, const char* usual) {
  const std::string text = value_or_empty(query, "since");
  return parse_since(text.empty() ? usual : text);
}

/// Joins jobs that are too short to tell apart, so that an answer's size does not grow with their number.
class Lanes {
 public:
  explicit Lanes(std::int64_t span) : grain_(span / 400) {}

  void add(const std::string& lane, const JobEntry& job, std::int64_t began, std::int64_t ended, double utilisation) {
    std::vector<Bar>& bars = lanes_[lane];
    if (!bars.empty() && !job.result.empty() && began >= bars.back().began && ended - bars.back().began < grain_) {
      bars.back().ended = std::max(bars.back().ended, ended);
      ++bars.back().jobs;
      bars.back().has_failed = bars.back().has_failed || job.has_failed();
      return;
    }
    bars.push_back({job.id, job.name, job.repository, job.result, began, ended, utilisation, 1, job.has_failed()});
  }

  Json json() const {
    Json all = Json::object();
    for (const auto& [lane, bars] : lanes_) {
      for (const Bar& bar : bars) {
        all[lane].push_back({{"id", bar.id},
                             {"name", bar.name},
                             {"repository", bar.repository},
                             {"result", text_or_null(bar.result)},
                             {"began", bar.began},
                             {"ended", bar.ended},
                             {"utilization_percent", bar.utilisation < 0 ? Json() : Json(bar.utilisation)},
                             {"jobs", bar.jobs},
                             {"has_failed", bar.has_failed}});
      }
    }
    return all;
  }

 private:
  struct Bar {
    std::string id, name, repository, result;
    std::int64_t began, ended;
    double utilisation;
    int jobs;
    bool has_failed;
  };

  std::int64_t grain_;
  std::map<std::string, std::vector<Bar>> lanes_;
};

Json timeline_answer(const HistoryReader& history, std::int64_t from) {
  const std::int64_t now = unix_milliseconds();
  Lanes devices(now - from);
  Lanes runners(now - from);
  std::map<std::string, std::int64_t> leased;
  history.for_each_job(from, now + 1, [&](const JobEntry& job) {
    if (job.devices.empty()) runners.add(job.runner, job, job.began, job.ended, -1);
    for (const link::DeviceUse& use : job.devices) {
      devices.add(use.name, job, use.began, use.ended, use.utilisation);
      leased[use.name] += std::max<std::int64_t>(0, use.ended - std::max(use.began, from));
    }
  });
  Json outages = Json::array();
  for (const Outage& outage : history.outages({.since = from}, 1000)) outages.push_back(outage_json(outage));
  return {{"from", from},     {"to", now},         {"devices", devices.json()}, {"runners", runners.json()},
          {"leased", leased}, {"outages", outages}};
}

/// From `offset`, or with none the log's end. It stops at the end of a line.
Json log_answer(const fs::path& file, std::optional<std::int64_t> offset) {
  constexpr std::int64_t most_bytes = 256 << 10;
  if (!is_file(file)) return {{"is_kept", false}};
  const Fd log = open_for_reading(file);
  const auto size = static_cast<std::int64_t>(size_of_file(log.get()));
  std::int64_t begin = std::clamp<std::int64_t>(offset.value_or(size - most_bytes), 0, size);
  std::string text = read_at(log.get(), begin, most_bytes);
  if (const std::size_t first = text.find('\n'); !offset && begin != 0 && first != std::string::npos) {
    text.erase(0, first + 1);
    begin += static_cast<std::int64_t>(first) + 1;
  }
  if (const std::size_t last = text.rfind('\n'); last != std::string::npos) text.resize(last + 1);
  return {{"is_kept", true},
          {"begin", begin},
          {"end", begin + std::ssize(text)},
          {"size", size},
          {"text", fit_for_terminal(text)}};
}

}  // namespace

Json answer_from_history(const StateFolder& state, std::string_view question, const PageQuery& query) {
  const auto given = [&query](std::string_view name) { return value_or_empty(query, name); };
  const HistoryReader history(state);
  if (question == "running") {
    Json jobs = Json::array();
    for (const JobEntry& job : history.unfinished()) jobs.push_back(job_entry_json(job));
    return jobs;
  }
  if (question == "timeline") return timeline_answer(history, since_in(query, "1h"));
  if (question == "jobs") {
    const JobFilter filter{given("device"), given("repository"), given("pool"), !given("failed").empty(),
                           given("since").empty() ? 0 : parse_since(given("since"))};
    return history_json(history, filter, std::clamp<std::int64_t>(parse_integer(given("limit")).value_or(50), 1, 1000));
  }
  if (question == "usage") {
    const std::string grouping = parse_grouping(given("by").empty() ? "repository" : given("by"));
    const Json rows = usage_json(history.usage(grouping, since_in(query, "30d")));
    return {{"usage", rows}, {"csv", usage_csv(grouping, rows)}};
  }
  const std::optional<JobEntry> job = history.find(given("id"));
  if (job && question == "job") return job_entry_json(*job);
  if (job && question == "log") return log_answer(state.job_logs() / job->log, parse_integer(given("offset")));
  return {};
}

}  // namespace harrier::daemon
