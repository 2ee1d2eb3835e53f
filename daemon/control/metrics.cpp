#include "daemon/control/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text/unicode.hpp"
#include "base/version.hpp"

namespace harrier::daemon {
namespace {

using prometheus::MetricType;

class Families {
 public:
  prometheus::ClientMetric& add(const std::string& name, const char* help, MetricType type, const StringMap& labels) {
    prometheus::MetricFamily& family = families_[name];
    family.name = "harrier_" + name;
    family.help = help;
    family.type = type;
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    for (const auto& [label, value] : labels) metric.label.push_back({label, repair_utf8(value)});
    return metric;
  }

  void gauge(const std::string& name, const char* help, const StringMap& labels, double value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = value;
  }

  std::string text() const {
    std::vector<prometheus::MetricFamily> all;
    for (const auto& [name, family] : families_) all.push_back(family);
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

void add_runner_metrics(Families& out, const std::vector<RunnerStatus>& runners) {
  std::map<std::string, std::map<RunnerState, int>> counts;
  for (const RunnerStatus& runner : runners) {
    ++counts[runner.pool][runner.state];
    if (!runner.job) continue;
    // Prometheus keeps `job` for itself.
    out.gauge("job_start_time_seconds", "When each running job began.",
              {{"pool", runner.pool},
               {"runner", runner.name},
               {"repository", runner.job->ticket.repository},
               {"job_name", runner.job->ticket.display_name}},
              static_cast<double>(unix_seconds(runner.job->started_at)));
  }
  for (auto& [pool, by_state] : counts) {
    for (int number = 0; number <= static_cast<int>(RunnerState::faulty); ++number) {
      const auto state = static_cast<RunnerState>(number);
      out.gauge("runners", "Runners in each state.", {{"pool", pool}, {"state", std::string(state_name(state))}},
                by_state[state]);
    }
  }
}

void add_job_metrics(Families& out, const std::string& pool, const JobTotals& totals) {
  std::uint64_t count = 0;
  for (const auto& [result, jobs] : totals.by_result) {
    out.add("jobs_total", "Jobs that have ended.", MetricType::Counter, {{"pool", pool}, {"result", result}})
        .counter.value = static_cast<double>(jobs);
    count += jobs;
  }
  auto& histogram =
      out.add("job_duration_seconds", "How long jobs took.", MetricType::Histogram, {{"pool", pool}}).histogram;
  histogram.sample_count = count;
  histogram.sample_sum = totals.total_seconds;
  for (std::size_t at = 0; at < totals.within_bound.size(); ++at)
    histogram.bucket.push_back({totals.within_bound[at], JobTotals::duration_bounds[at]});
  histogram.bucket.push_back({count, std::numeric_limits<double>::infinity()});
}

void add_warm_metrics(Families& out, const std::string& pool, const JobTotals& totals) {
  const auto count = [&](const char* name, const char* help, StringMap labels, std::uint64_t value) {
    labels["pool"] = pool;
    out.add(name, help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  };
  for (const auto& [kind, warm] : totals.warm) {
    for (const auto& [result, value] : {std::pair("hit", warm.hits), {"miss", warm.misses}, {"fault", warm.faults}})
      count("warm_starts_total", "Checkouts, cache entries and images that jobs asked for.",
            {{"kind", kind}, {"result", result}}, value);
    count("warm_saved_bytes_total", "What jobs did not have to fetch.", {{"kind", kind}}, warm.saved_bytes);
  }
  for (const auto& [result, value] : totals.image_work)
    count("warm_images_total", "Pulls and removals of images between jobs.", {{"result", result}}, value);
}

void add_device_metrics(Families& out, const DeviceStatus& status) {
  using devices::DeviceState;
  const devices::Device& device = status.device;
  out.gauge("device_info", "What each device is.",
            {{"device", device.name},
             {"id", device.id},
             {"vendor", device.vendor_name},
             {"model", device.model},
             {"driver", device.driver}},
            1);
  for (const DeviceState state : {DeviceState::free, DeviceState::leased, DeviceState::checking, DeviceState::drained,
                                  DeviceState::quarantined}) {
    out.gauge("device_state", "1 for the state that each device is in.",
              {{"device", device.name}, {"state", std::string(devices::state_name(state))}},
              status.standing.state == state ? 1 : 0);
  }
  const auto add_if_known = [&](const char* name, const char* help, double value) {
    if (value >= 0) out.gauge(name, help, {{"device", device.name}}, value);
  };
  add_if_known("device_memory_bytes", "Each device's memory.",
               device.memory_bytes == 0 ? -1 : static_cast<double>(device.memory_bytes));
  add_if_known("device_memory_used_bytes", "How much of it is in use.",
               static_cast<double>(status.reading.memory_used_bytes));
  add_if_known("device_utilization_ratio", "How busy each device is.", status.reading.utilisation / 100.0);
  add_if_known("device_temperature_celsius", "How warm each device is.", status.reading.temperature_celsius);
}

/// Ready means that the server can give it a job, now or when the running ones end.
Reply readiness(const DaemonHealth& health) {
  const auto is_working = [](const auto& each) {
    return each.state == RunnerState::idle || each.state == RunnerState::busy || each.state == RunnerState::holding;
  };
  if (std::ranges::any_of(health.runners, is_working) || std::ranges::any_of(health.pools, is_working))
    return {.body = "ready\n"};
  return {.status = 503, .body = "no runner is taking jobs; `harrier status` says why\n"};
}

}  // namespace

std::string render_metrics(const DaemonHealth& health, const HostUsage& usage) {
  Families out;
  out.gauge("build_info", "Harrier's version.", {{"version", std::string(harrier_version())}}, 1);
  out.gauge("config_last_reload_successful", "0 if the last reload was refused.", {},
            health.last_reload_failed ? 0 : 1);
  out.gauge("driver_faults", "Accelerator drivers that do not work.", {}, static_cast<double>(usage.driver_faults));
  out.gauge("disk_min_free_bytes", "The floor below which no job is taken.", {},
            static_cast<double>(usage.min_free_space));
  if (const std::optional<std::uint64_t> bytes = usage.free_space)
    out.gauge("disk_free_bytes", "Free space for the state folder.", {}, static_cast<double>(*bytes));
  add_runner_metrics(out, health.runners);
  for (const PoolStatus& pool : health.pools) {
    out.gauge("pool_assigned_jobs", "Jobs that wait for an on-demand pool, or run in it.", {{"pool", pool.name}},
              pool.assigned_jobs);
    out.gauge("pool_state", "1 for the state that each on-demand pool is in.",
              {{"pool", pool.name}, {"state", std::string(state_name(pool.state))}}, 1);
  }
  std::map<std::string, JobTotals> totals = usage.job_totals;
  for (const RunnerStatus& runner : health.runners) totals.try_emplace(runner.pool);
  for (const auto& [pool, each] : totals) {
    add_job_metrics(out, pool, each);
    add_warm_metrics(out, pool, each);
  }
  for (const DeviceStatus& device : usage.devices) add_device_metrics(out, device);
  return out.text();
}

MetricsServer::MetricsServer(Loop loop, const Settings* settings, std::function<DaemonHealth()> examine,
                             std::function<HostUsage()> measure)
    : loop_(std::move(loop)), settings_(*settings), examine_(std::move(examine)), measure_(std::move(measure)) {
  listen();
}

void MetricsServer::listen() {
  server_.reset();
  address_ = settings_.config().metrics_listen;
  if (address_.empty()) return;
  server_.emplace(loop_, ListenAddress::parse(address_), std::nullopt, std::bind_front(&MetricsServer::answer, this));
  log_info("serving metrics at http://{}/metrics", server_->address().authority());
}

Task<> MetricsServer::wait_for_other_address() {
  while (address_ == settings_.config().metrics_listen) co_await settings_.changed.wait();
}

Task<> MetricsServer::run() {
  for (;;) {
    if (server_) co_await race(server_->serve(), wait_for_other_address());
    co_await wait_for_other_address();
    try {
      listen();
    } catch (const Error& error) {
      log_error("no metrics are served: {}", error.what());
    }
  }
}

Task<> MetricsServer::answer(Exchange* exchange) const {
  const std::string& path = exchange->request().path;
  const DaemonHealth health = examine_();
  Reply reply{.status = 404, .body = "there are /metrics, /healthz and /readyz\n"};
  if (path == "/metrics") reply = {.body = render_metrics(health, measure_())};
  if (path == "/readyz") reply = readiness(health);
  if (path == "/healthz")
    reply = health.stuck_runner.empty() ? Reply{.body = "alive\n"}
                                        : Reply{.status = 503, .body = health.stuck_runner + " is stuck\n"};
  reply.headers["Content-Type"] =
      path == "/metrics" ? "text/plain; version=0.0.4; charset=utf-8" : "text/plain; charset=utf-8";
  return exchange->reply(std::move(reply));
}

}  // namespace harrier::daemon
