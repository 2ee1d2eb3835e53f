#include "daemon/history/job_entry.hpp"

#include <algorithm>
#include <cmath>

#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {
namespace {

double seconds_between(std::int64_t began, std::int64_t ended) {
  return static_cast<double>(std::max<std::int64_t>(ended - began, 0)) / 1000;
}

Json time_or_null(std::int64_t time) {
  return time == 0 ? Json() : Json(format_milliseconds(time));
}

template <typename Number>
Json figure_or_null(Number figure) {
  return figure < 0 ? Json() : Json(figure);
}

}  // namespace

std::int64_t JobEntry::until() const {
  std::int64_t last = std::max(began, ended);
  for (const link::DeviceUse& use : devices) last = std::max(last, use.ended);
  return last;
}

std::string history_id_of(const JobRecord& job) {
  return hex_encode(sha256(job.ticket.job_id + format_time(job.started_at))).substr(0, 14);
}

std::string format_milliseconds(std::int64_t time) {
  return format_time(WallTime(Duration(time)));
}

Json job_entry_json(const JobEntry& job) {
  Json names = Json::array();
  Json records = Json::array();
  std::vector<std::string> faults = job.faults;
  std::int64_t peak_memory = -1;
  double utilisation_sum = 0;
  int measured = 0;
  for (const link::DeviceUse& use : job.devices) {
    names.push_back(use.name);
    records.push_back({{"name", use.name},
                       {"id", use.id},
                       {"seconds", seconds_between(use.began, use.ended)},
                       {"peak_memory_bytes", figure_or_null(use.peak_memory)},
                       {"utilization_percent", figure_or_null(std::round(use.utilisation * 10) / 10)},
                       {"peak_utilization_percent", figure_or_null(use.peak_utilisation)},
                       {"fault", text_or_null(use.fault)}});
    if (!use.fault.empty()) faults.push_back(use.name + ": " + use.fault);
    peak_memory = std::max(peak_memory, use.peak_memory);
    utilisation_sum += std::max(use.utilisation, 0.0);
    measured += use.utilisation >= 0 ? 1 : 0;
  }
  Json entry{{"id", job.id},
             {"job_id", job.job_id},
             {"name", job.name},
             {"repository", job.repository},
             {"workflow", text_or_null(job.workflow)},
             {"ref", text_or_null(job.ref)},
             {"actor", text_or_null(job.actor)},
             {"link", text_or_null(job.link)},
             {"server", text_or_null(job.server)},
             {"pool", text_or_null(job.pool)},
             {"runner", job.runner},
             {"started_at", time_or_null(job.began)},
             {"ended_at", time_or_null(job.result.empty() ? 0 : job.ended)},
             {"seconds", seconds_between(job.began, job.ended)},
             {"wait_seconds", job.devices.empty() ? 0 : seconds_between(job.began, job.devices.front().began)},
             {"result", text_or_null(job.result)},
             {"devices", names},
             {"device_records", records},
             {"peak_memory_bytes", figure_or_null(peak_memory)},
             {"utilization_percent", measured == 0 ? Json() : Json(std::round(utilisation_sum / measured * 10) / 10)},
             {"faults", faults}};
  for (const link::StepNote& step : job.steps) {
    entry["steps"].push_back(
        {{"name", step.name},
         {"started_at", time_or_null(step.began)},
         {"seconds",
          step.began == 0 ? Json() : Json(seconds_between(step.began, step.ended != 0 ? step.ended : job.ended))},
         {"result", text_or_null(step.result)}});
  }
  return entry;
}

Json outage_json(const Outage& outage) {
  return {{"scope", outage.scope},
          {"name", text_or_null(outage.name)},
          {"kind", outage.kind},
          {"reason", text_or_null(outage.reason)},
          {"started_at", time_or_null(outage.began)},
          {"ended_at", time_or_null(outage.ended)}};
}

}  // namespace harrier::daemon
