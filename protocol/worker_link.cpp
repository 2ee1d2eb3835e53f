#include "protocol/worker_link.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/json.hpp"

namespace harrier::protocol {
namespace {

constexpr std::array order_names{"start", "cancel", "check_lock"};

}  // namespace

// A line of settings, then the job message untouched.
std::string encode_assignment(const Assignment& assignment) {
  const JobSettings& settings = assignment.settings;
  Json node = Json::object();
  for (const auto& [major, path] : settings.node) node[std::to_string(major)] = path.string();
  return dump_json({{"version", worker_link_version},
                    {"runner_name", assignment.runner_name},
                    {"runner_version", assignment.runner_version},
                    {"user_agent_suffix", assignment.user_agent_suffix},
                    {"github_url", assignment.github_url},
                    {"ca_pem", assignment.ca_pem},
                    {"work_folder", assignment.work_folder.string()},
                    {"spool_folder", assignment.spool_folder.string()},
                    {"action_store", assignment.action_store.string()},
                    {"job_record", assignment.job_record.string()},
                    {"ends_with_daemon", assignment.ends_with_daemon},
                    {"setup_info", assignment.setup_info},
                    {"user", settings.user},
                    {"shared_tool_cache", settings.shared_tool_cache.string()},
                    {"started_hook", settings.started_hook.string()},
                    {"completed_hook", settings.completed_hook.string()},
                    {"node", node},
                    {"allow_daemons", settings.allow_daemons}}) +
         '\n' + assignment.job_message;
}

Assignment decode_assignment(std::string_view text) {
  const auto parts = split_once(text, "\n");
  const Json fields = try_parse_json(parts ? parts->first : "").value_or(Json());
  if (json_integer(fields, "version") != worker_link_version) {
    throw UsageError("this command is for the daemon's own use: it got no assignment of version {}",
                     worker_link_version);
  }
  Assignment assignment{.runner_name = json_string(fields, "runner_name"),
                        .runner_version = json_string(fields, "runner_version"),
                        .user_agent_suffix = json_string(fields, "user_agent_suffix"),
                        .github_url = json_string(fields, "github_url"),
                        .ca_pem = json_string(fields, "ca_pem"),
                        .work_folder = json_string(fields, "work_folder"),
                        .spool_folder = json_string(fields, "spool_folder"),
                        .action_store = json_string(fields, "action_store"),
                        .job_record = json_string(fields, "job_record"),
                        .ends_with_daemon = json_bool(fields, "ends_with_daemon"),
                        .settings = {.user = json_string(fields, "user"),
                                     .shared_tool_cache = json_string(fields, "shared_tool_cache"),
                                     .started_hook = json_string(fields, "started_hook"),
                                     .completed_hook = json_string(fields, "completed_hook"),
                                     .allow_daemons = json_bool(fields, "allow_daemons")},
                        .setup_info = json_string(fields, "setup_info"),
                        .job_message = std::string(parts->second)};
  for (const auto& [major, path] : json_string_map(fields, "node")) {
    assignment.settings.node[static_cast<int>(parse_integer(major).value_or(0))] = path;
  }
  return assignment;
}

std::string encode_order(const WorkerOrder& order) {
  return dump_json({{"version", worker_link_version},
                    {"order", order_names.at(static_cast<std::size_t>(order.kind))},
                    {"grace_ms", order.grace.count()}});
}

std::optional<WorkerOrder> decode_order(std::string_view line) {
  const Json fields = try_parse_json(line).value_or(Json());
  const auto found = std::find(order_names.begin(), order_names.end(), json_string(fields, "order"));
  if (found == order_names.end()) return std::nullopt;
  return WorkerOrder{static_cast<WorkerOrder::Kind>(found - order_names.begin()),
                     Duration(json_integer(fields, "grace_ms"))};
}

std::string encode_outcome(std::string_view conclusion) {
  return dump_json({{"version", worker_link_version}, {"conclusion", conclusion}});
}

std::string decode_outcome(std::string_view line) {
  return json_string(try_parse_json(line).value_or(Json()), "conclusion");
}

}  // namespace harrier::protocol
