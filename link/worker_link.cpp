#include "link/worker_link.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text/json_records.hpp"
#include "devices/records.hpp"

namespace harrier::devices {
HARRIER_JSON_RECORD(Claim, settings, inventory, request, marks_folder)
}  // namespace harrier::devices

namespace harrier::container {
HARRIER_JSON_RECORD(Settings, enabled, host, default_image, rewrites, pull, pull_stall, health_timeout,
                    allow_privileged, allow_host_mounts, step_access, nvidia, step_helper, mtu, node, hooks,
                    show_host_containers)
HARRIER_JSON_RECORD(JobAccess, settings, labels, keeps_deployments)
HARRIER_JSON_RECORD(ImageUse, name, earlier_id, id)
}  // namespace harrier::container

namespace harrier::executors {
HARRIER_JSON_RECORD(PoolMount, source, path, read_only)
HARRIER_JSON_RECORD(Confinement, private_network, private_tmp, shared_paths, memory, cpus, processes, records_folder,
                    pin_cpus, mounts)
}  // namespace harrier::executors

namespace harrier::link {
namespace {

constexpr std::array order_names{"start", "cancel", "check_lock", "lock_held", "lock_lost", "ping", "shell"};

}  // namespace

HARRIER_JSON_RECORD(JobSettings, user, groups_of, shared_tool_cache, started_hook, completed_hook, node, allow_daemons)
HARRIER_JSON_RECORD(ImportedSetup, keeps_user, primary_group, groups, keeps_work_folder, tool_cache, variables)
HARRIER_JSON_RECORD(CacheFolder, path, container_path, variables, limit, goes_whole)
HARRIER_JSON_RECORD(JobPolicy, repositories, events, refs, forks, max_time, hold_on_failure)
HARRIER_JSON_RECORD(PoolGrants, variables, groups)
HARRIER_JSON_RECORD(WarmFolder, path, limit)
HARRIER_JSON_RECORD(WarmSettings, git, cache, min_free, keeps_images, images)
HARRIER_JSON_RECORD(WarmCount, hits, misses, faults, saved_bytes)
HARRIER_JSON_RECORD(WarmReport, git, cache, images, used_images)
HARRIER_JSON_RECORD(Assignment, runner_name, runner_version, user_agent_suffix, github_url, ca_pem, work_folder,
                    spool_folder, action_store, job_record, ends_with_daemon, settings, caches, log_copy,
                    log_copy_limit, confinement, docker, environment, setup_info, tool_layers, imported, errand,
                    repository, pool_name, server_name, policy, grants, notes_file, is_server_distant, warm)

// A line of settings, then the job message untouched.
std::string encode_assignment(const Assignment& assignment) {
  Json fields = assignment;
  if (assignment.devices) fields["devices"] = *assignment.devices;
  fields["same_paths"] = assignment.confinement.same_paths.value_or(true);
  fields["version"] = worker_link_version;
  return dump_json(fields) + '\n' + assignment.job_message;
}

Assignment decode_assignment(std::string_view text) {
  const auto parts = split_once(text, "\n");
  const Json fields = try_parse_json(parts ? parts->first : "").value_or(Json());
  if (json_integer(fields, "version") != worker_link_version) {
    throw UsageError("this command is for the daemon's own use: it got no assignment of version {}",
                     worker_link_version);
  }
  auto assignment = fields.get<Assignment>();
  if (fields.contains("devices")) assignment.devices = fields["devices"].get<devices::Claim>();
  assignment.confinement.same_paths = json_bool(fields, "same_paths");
  assignment.job_message = parts->second;
  return assignment;
}

std::string encode_order(const WorkerOrder& order) {
  Json fields({{"version", worker_link_version},
               {"order", order_names.at(static_cast<std::size_t>(order.kind))},
               {"grace_ms", order.grace.count()}});
  if (order.is_operators) fields["by_operator"] = true;
  return dump_json(fields);
}

std::optional<WorkerOrder> decode_order(std::string_view line) {
  const Json fields = try_parse_json(line).value_or(Json());
  const auto found = std::find(order_names.begin(), order_names.end(), json_string(fields, "order"));
  if (found == order_names.end()) return std::nullopt;
  return WorkerOrder{static_cast<WorkerOrder::Kind>(found - order_names.begin()),
                     Duration(json_integer(fields, "grace_ms")), json_bool(fields, "by_operator")};
}

std::string encode_news(const WorkerNews& news) {
  return dump_json({{"version", worker_link_version},
                    {"is_past_steps", news.is_past_steps},
                    {"host_fault", news.host_fault},
                    {"conclusion", news.conclusion},
                    {"was_refused", news.was_refused},
                    {"is_held", news.is_held},
                    {"warm", news.warm}});
}

WorkerNews decode_news(std::string_view line) {
  const Json fields = try_parse_json(line).value_or(Json());
  WorkerNews news{json_bool(fields, "is_past_steps"), json_string(fields, "host_fault"),
                  json_string(fields, "conclusion"), json_bool(fields, "was_refused"), json_bool(fields, "is_held")};
  try {
    json_object(fields, "warm").get_to(news.warm);
  } catch (const Json::exception&) {
    news.warm = {};
  }
  return news;
}

}  // namespace harrier::link
