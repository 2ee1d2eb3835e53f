#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "daemon/state/stored_json.hpp"
#include "link/worker_link.hpp"

namespace harrier::protocol {
HARRIER_JSON_RECORD(SessionAddress, group_id, pipelines_url, broker_url)
HARRIER_JSON_RECORD(LegacyPlan, scope, plan_type, version, timeline_id, request_id, job_name, environment,
                    follows_redirects)
}  // namespace harrier::protocol

namespace harrier::daemon {

using stored::load;
using stored::registration_file;
using stored::save;
using stored::session_file;

HARRIER_JSON_RECORD(OldSetup, folder, user, primary_group, groups, work_folder, tool_cache)

void RunnerFolder::create() const {
  make_directories(path_.parent_path(), 0700);
  make_directories(path_, 0700);
}

std::optional<StoredRunner> RunnerFolder::load_runner() const {
  const std::optional<Json> fields = load(path_ / registration_file);
  if (!fields) return std::nullopt;
  const auto text = [&](std::string_view name) { return json_string(*fields, name); };
  StoredRunner runner{.registration = {.github_url = text("github_url"),
                                       .id = json_integer(*fields, "id"),
                                       .name = text("name"),
                                       .group_id = json_integer(*fields, "group_id"),
                                       .labels = json_strings(*fields, "labels"),
                                       .ephemeral = json_bool(*fields, "ephemeral"),
                                       .admin_flow = json_bool(*fields, "admin_flow"),
                                       .pipelines_url = text("pipelines_url"),
                                       .broker_url = text("broker_url"),
                                       .client_id = text("client_id"),
                                       .authorization_url = text("authorization_url"),
                                       .token_url = text("token_url"),
                                       .migrated_authorization_url = text("migrated_authorization_url"),
                                       .padding = text("algorithm") == "RS256" ? RsaPadding::pkcs1 : RsaPadding::pss},
                      .pool = text("pool"),
                      .ca_pem = text("ca_pem"),
                      .runner_version = text("runner_version"),
                      .group = text("group"),
                      .devices = static_cast<int>(json_integer(*fields, "devices")),
                      .imported = json_bool(*fields, "imported")};
  if (const Json& address = json_member(*fields, "migrated_address"); address.is_object()) {
    runner.registration.migrated_address = {json_integer(address, "group_id"), json_string(address, "pipelines_url"),
                                            json_string(address, "broker_url")};
  }
  try {
    runner.registration.key = RsaKey::from_private_pem(text("private_key"));
    if (const Json& old = json_member(*fields, "old_setup"); !old.is_null()) runner.old_setup = old.get<OldSetup>();
  } catch (const Json::exception&) {
    throw DamagedFile(path_ / registration_file, " (in old_setup)");
  } catch (const Error& error) {
    throw DamagedFile(path_ / registration_file, fmt::format(" ({})", error.what()));
  }
  return runner;
}

void RunnerFolder::save_runner(const StoredRunner& runner) const {
  const protocol::Registration& registration = runner.registration;
  create();
  forget_session();
  Json fields{{"github_url", registration.github_url},
              {"id", registration.id},
              {"name", registration.name},
              {"group_id", registration.group_id},
              {"labels", registration.labels},
              {"ephemeral", registration.ephemeral},
              {"admin_flow", registration.admin_flow},
              {"pipelines_url", registration.pipelines_url},
              {"broker_url", registration.broker_url},
              {"migrated_address", registration.migrated_address ? Json(*registration.migrated_address) : Json()},
              {"client_id", registration.client_id},
              {"authorization_url", registration.authorization_url},
              {"token_url", registration.token_url},
              {"migrated_authorization_url", registration.migrated_authorization_url},
              {"algorithm", registration.padding == RsaPadding::pss ? "PS256" : "RS256"},
              {"private_key", registration.key.value().private_pem()},
              {"pool", runner.pool},
              {"ca_pem", runner.ca_pem},
              {"runner_version", runner.runner_version},
              {"group", runner.group},
              {"devices", runner.devices},
              {"imported", runner.imported}};
  if (runner.old_setup) fields["old_setup"] = *runner.old_setup;
  save(path_ / registration_file, std::move(fields), Durability::power_cut);
}

std::optional<protocol::SessionHandle> RunnerFolder::load_session() const {
  const std::optional<Json> fields = load(path_ / session_file);
  if (!fields) return std::nullopt;
  return protocol::SessionHandle{json_string(*fields, "id"), base64_decode(json_string(*fields, "key")).value_or(""),
                                 json_string(*fields, "runner_version"), json_bool(*fields, "is_migrated")};
}

void RunnerFolder::save_session(const protocol::SessionHandle& session) const {
  save(path_ / session_file,
       {{"id", session.id},
        {"key", base64_encode(session.key)},
        {"runner_version", session.runner_version},
        {"is_migrated", session.is_migrated}},
       Durability::process_crash);
}

void RunnerFolder::forget_session() const {
  // On a disk that has turned read-only, the next daemon finds a session that has expired.
  std::error_code ignored;
  fs::remove(path_ / session_file, ignored);
}

std::optional<JobRecord> RunnerFolder::load_job() const {
  const std::optional<Json> fields = load(job_record_file());
  if (!fields) return std::nullopt;
  const auto text = [&](std::string_view name) { return json_string(*fields, name); };
  return JobRecord{.ticket = {.plan_id = text("plan_id"),
                              .job_id = text("job_id"),
                              .billing_owner_id = text("billing_owner_id"),
                              .run_service_url = text("run_service_url"),
                              .results_url = text("results_url"),
                              .token = text("token"),
                              .display_name = text("display_name"),
                              .repository = text("repository"),
                              .is_legacy = json_member(*fields, "legacy").is_object(),
                              .legacy = json_object(*fields, "legacy").get<protocol::LegacyPlan>()},
                   .started_at = parse_time(text("started_at")).value_or(WallTime()),
                   .worker_pid = static_cast<int>(json_integer(*fields, "worker_pid")),
                   .log_copy = text("log_copy"),
                   .answers_pings = json_bool(*fields, "answers_pings")};
}

void RunnerFolder::save_job(const JobRecord& job) const {
  Json fields{{"plan_id", job.ticket.plan_id},
              {"job_id", job.ticket.job_id},
              {"billing_owner_id", job.ticket.billing_owner_id},
              {"run_service_url", job.ticket.run_service_url},
              {"results_url", job.ticket.results_url},
              {"token", job.ticket.token},
              {"display_name", job.ticket.display_name},
              {"repository", job.ticket.repository},
              {"started_at", format_time(job.started_at)},
              {"worker_pid", job.worker_pid},
              {"log_copy", job.log_copy.string()},
              {"answers_pings", job.answers_pings}};
  if (job.ticket.is_legacy) fields["legacy"] = job.ticket.legacy;
  save(job_record_file(), std::move(fields), Durability::process_crash);
}

fs::path RunnerFolder::hold_file() const {
  return path_ / link::hold_file;
}

std::optional<WallTime> RunnerFolder::load_hold() const {
  return parse_time(json_string(try_parse_json(read_attribute(hold_file())).value_or(Json()), "until"));
}

}  // namespace harrier::daemon
