#include "daemon/history/usage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text/json.hpp"
#include "base/text/unicode.hpp"

namespace harrier::daemon {
namespace {

std::string csv_cell(const std::string& text) {
  const std::string plain = without_control_characters(text);
  const bool is_formula = trim_left(plain).find_first_of("=+-@") == 0;
  return fmt::format("\"{}{}\"", is_formula ? "'" : "", replace_all(plain, "\"", "\"\""));
}

}  // namespace

void add_usage(UsageByName& totals, std::string_view grouping, const JobEntry& job, std::int64_t from,
               std::int64_t to) {
  const auto overlap = [from, to](std::int64_t began, std::int64_t ended) {
    return std::max<std::int64_t>(0, std::min(ended, to) - std::max(began, from));
  };
  const auto add_job = [&](Usage& usage) {
    usage.jobs += job.until() >= from && job.until() < to ? 1 : 0;
    usage.in_jobs += overlap(job.began, job.ended);
  };
  const auto add_lease = [&](Usage& usage, const link::DeviceUse& use) {
    const std::int64_t time = overlap(use.began, use.ended);
    usage.leased += time;
    if (use.utilisation < 0) return;
    usage.measured += time;
    usage.busy += static_cast<double>(time) * use.utilisation / 100;
  };
  if (grouping == "device") {
    for (const link::DeviceUse& use : job.devices) {
      add_job(totals[use.name]);
      add_lease(totals[use.name], use);
    }
    return;
  }
  // Many repositories have a workflow of one name.
  Usage& usage = totals[grouping == "pool"       ? job.pool
                        : grouping == "workflow" ? job.repository + ": " + job.workflow
                                                 : job.repository];
  add_job(usage);
  for (const link::DeviceUse& use : job.devices) add_lease(usage, use);
}

Json usage_json(const UsageByName& totals) {
  std::vector<std::pair<std::string, Usage>> sorted(totals.begin(), totals.end());
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& row) { return std::pair(row.second.leased, row.second.in_jobs); });
  const auto hours = [](auto milliseconds) { return std::round(static_cast<double>(milliseconds) / 0.36) / 1e7; };
  Json rows = Json::array();
  for (const auto& [name, usage] : sorted) {
    rows.push_back(
        {{"name", name},
         {"jobs", usage.jobs},
         {"job_hours", hours(usage.in_jobs)},
         {"device_hours_leased", hours(usage.leased)},
         {"device_hours_busy", usage.measured == 0 && usage.leased != 0 ? Json() : Json(hours(usage.busy))}});
  }
  return rows;
}

std::string usage_csv(std::string_view grouping, const Json& rows) {
  std::string text = fmt::format("{},jobs,job_hours,device_hours_leased,device_hours_busy\n", grouping);
  for (const Json& row : rows) {
    text += fmt::format("{},{}", csv_cell(json_string(row, "name")), json_integer(row, "jobs"));
    for (const char* column : {"job_hours", "device_hours_leased", "device_hours_busy"})
      text += row[column].is_null() ? "," : fmt::format(",{:.6f}", row[column].get<double>());
    text += '\n';
  }
  return text;
}

}  // namespace harrier::daemon
