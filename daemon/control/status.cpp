#include "daemon/control/status.hpp"

#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "base/version.hpp"
#include "daemon/history/job_entry.hpp"

namespace harrier::daemon {
namespace {

Json job_json(const std::optional<JobRecord>& job, const std::optional<WallTime>& held_until) {
  if (!job) return {};
  return {{"id", job->ticket.job_id},
          {"history_id", history_id_of(*job)},
          {"held_until", held_until ? Json(format_time(*held_until)) : Json()},
          {"name", job->ticket.display_name},
          {"repository", job->ticket.repository},
          {"started_at", format_time(job->started_at)},
          {"worker_pid", job->worker_pid}};
}

}  // namespace

std::string_view state_name(RunnerState state) {
  switch (state) {
    case RunnerState::stopped: return "stopped";
    case RunnerState::unregistered: return "unregistered";
    case RunnerState::connecting: return "connecting";
    case RunnerState::idle: return "idle";
    case RunnerState::busy: return "busy";
    case RunnerState::holding: return "holding";
    case RunnerState::waiting: return "waiting";
    case RunnerState::drained: return "drained";
    case RunnerState::withdrawn: return "withdrawn";
    case RunnerState::unreachable: return "unreachable";
    case RunnerState::untrusted_certificate: return "untrusted_certificate";
    case RunnerState::wrong_clock: return "wrong_clock";
    case RunnerState::session_conflict: return "session_conflict";
    case RunnerState::version_refused: return "version_refused";
    case RunnerState::refused: return "refused";
    case RunnerState::removed: return "removed";
    case RunnerState::faulty: break;
  }
  return "faulty";
}

RunnerState state_without(const Capacity& capacity) {
  return capacity.cause == Capacity::Cause::in_use    ? RunnerState::waiting
         : capacity.cause == Capacity::Cause::drained ? RunnerState::drained
                                                      : RunnerState::withdrawn;
}

RunnerStatus status_of(const StoredRunner& runner) {
  const protocol::Registration& registration = runner.registration;
  return {.name = registration.name,
          .pool = runner.pool,
          .url = registration.github_url,
          .id = registration.id,
          .labels = registration.labels};
}

Json device_json(const DeviceStatus& status) {
  const devices::Device& device = status.device;
  const devices::Standing& standing = status.standing;
  std::vector<std::string> nodes;
  for (const devices::Node& node : device.nodes) nodes.push_back(node.name.string());
  return {{"name", device.name},
          {"id", device.id},
          {"vendor", device.vendor_name},
          {"model", text_or_null(device.model)},
          {"driver", text_or_null(device.driver)},
          {"memory_bytes", device.memory_bytes != 0 ? Json(device.memory_bytes) : Json()},
          {"lacks_persistence", device.lacks_persistence},
          {"numa_node", device.numa_node >= 0 ? Json(device.numa_node) : Json()},
          {"bus_id", text_or_null(device.bus_id)},
          {"nodes", nodes},
          {"labels", device.labels},
          {"links", device.links},
          {"state", devices::state_name(standing.state)},
          {"drained", standing.mark.drained},
          {"reason", text_or_null(standing.mark.quarantine)},
          {"runner", standing.state == devices::DeviceState::leased ? Json(standing.claimant->runner_name) : Json()}};
}

Json status_json(const std::vector<RunnerStatus>& runners, const std::vector<DeviceStatus>& devices, int daemon_pid,
                 const std::vector<PoolStatus>& pools) {
  Json hardware = Json::array();
  for (const DeviceStatus& device : devices) hardware.push_back(device_json(device));
  Json list = Json::array();
  for (const RunnerStatus& runner : runners) {
    list.push_back({{"name", runner.name},
                    {"pool", text_or_null(runner.pool)},
                    {"url", text_or_null(runner.url)},
                    {"id", runner.id != 0 ? Json(runner.id) : Json()},
                    {"labels", runner.labels},
                    {"state", state_name(runner.state)},
                    {"reason", text_or_null(runner.reason)},
                    {"runner_version", text_or_null(runner.runner_version)},
                    {"job", job_json(runner.job, runner.held_until)}});
  }
  Json on_demand = Json::array();
  for (const PoolStatus& pool : pools) {
    on_demand.push_back({{"name", pool.name},
                         {"scale_set", pool.scale_set},
                         {"labels", pool.labels},
                         {"state", state_name(pool.state)},
                         {"reason", text_or_null(pool.reason)},
                         {"assigned_jobs", pool.assigned_jobs},
                         {"capacity", pool.capacity},
                         {"runner_version", pool.runner_version}});
  }
  const Json running{
      {"pid", daemon_pid}, {"version", harrier_version()}, {"implements", protocol::default_runner_version}};
  const Json daemon = daemon_pid != 0 ? running : Json();
  return {{"daemon", daemon}, {"runners", list}, {"on_demand_pools", on_demand}, {"devices", hardware}};
}

Json overview_json(const std::vector<RunnerStatus>& runners, const std::vector<DeviceStatus>& devices,
                   const std::vector<PoolStatus>& pools, const Drains& drains, const std::string& page_address) {
  Json overview = status_json(runners, devices, process_id(), pools);
  const auto if_known = [](auto figure) { return figure >= 0 ? Json(figure) : Json(); };
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const devices::Reading& reading = devices[at].reading;
    overview["devices"][at].update({{"memory_used_bytes", if_known(reading.memory_used_bytes)},
                                    {"utilization_percent", if_known(reading.utilisation)},
                                    {"temperature_celsius", if_known(reading.temperature_celsius)}});
  }
  overview["drains"] = {{"host", drains.host}, {"pools", drains.pools}};
  overview["page"] = text_or_null(page_address);
  return overview;
}

}  // namespace harrier::daemon
