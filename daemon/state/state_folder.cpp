#include "daemon/state/state_folder.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json_records.hpp"
#include "link/worker_link.hpp"

namespace harrier::protocol {
HARRIER_JSON_RECORD(SessionAddress, group_id, pipelines_url, broker_url)
HARRIER_JSON_RECORD(LegacyPlan, scope, plan_type, version, timeline_id, request_id, job_name, environment,
                    follows_redirects)
}  // namespace harrier::protocol

namespace harrier::daemon {

HARRIER_JSON_RECORD(JitRecord, name, slot, pool, id, slurm_job)
HARRIER_JSON_RECORD(OldSetup, folder, user, primary_group, groups, work_folder, tool_cache)
HARRIER_JSON_RECORD(PulledImage, engine, pool, name, id, size, used_at)
HARRIER_JSON_RECORD(ScaleSetRecord, pool, url, id, session)

namespace {

constexpr int format_version = 1;
constexpr std::string_view registration_file = "registration.json";
constexpr std::string_view drains_file = "drained.json";
constexpr std::string_view id_file = "id.json";
constexpr std::string_view images_file = "images.json";
constexpr std::string_view pools_file = "pools.json";
constexpr std::string_view releases_file = "releases.json";
constexpr std::string_view jit_record_file = "runner.json";
constexpr std::string_view scale_set_file = "scale-set.json";
constexpr std::string_view session_file = "session.json";

std::optional<Json> load(const fs::path& file) {
  const std::optional<std::string> text = read_file_if_present(file);
  if (!text) return std::nullopt;
  std::optional<Json> fields = try_parse_json(*text);
  const std::int64_t version = fields ? json_integer(*fields, "version") : 0;
  if (version < 1) throw DamagedFile(file, "");
  if (version > format_version) throw Error("{} was written by a newer Harrier; upgrade this one", file.string());
  return fields;
}

void save(const fs::path& file, Json fields, Durability durability) {
  fields["version"] = format_version;
  write_file_atomically(file, dump_json(fields, 2) + '\n', 0600, durability);
}

/// The file of that name in each subfolder.
template <typename Record>
std::vector<Record> load_each(const fs::path& parent, std::string_view name) {
  std::vector<Record> records;
  for (const fs::path& folder : list_folder(parent)) {
    try {
      if (const std::optional<Json> fields = load(folder / name)) records.push_back(fields->get<Record>());
    } catch (const Json::exception&) {
      log_warning("{}", set_aside_if_damaged(DamagedFile(folder / name, "")));
    } catch (const Error& error) {
      log_warning("{}", set_aside_if_damaged(error));
    }
  }
  return records;
}

/// Safe in a path and in the build scripts that will see it; different names stay different, letter case aside.
std::string folder_name(std::string_view runner_name) {
  const std::string lower = to_lower(runner_name);
  std::string safe = lower;
  const auto is_unsafe = [](unsigned char c) {
    return (c >= 0x80 || std::isalnum(c) == 0) && c != '-' && c != '_' && c != '.';
  };
  std::replace_if(safe.begin(), safe.end(), is_unsafe, '_');
  if (safe == lower && !safe.empty() && !safe.starts_with('.')) return safe;
  return fmt::format("_{}-{}", safe.substr(0, 64), hex_encode(sha256(lower)).substr(0, 8));
}

}  // namespace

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

void RunnerFolder::save_jit_record(const JitRecord& record) const {
  create();
  save(path_ / jit_record_file, record, Durability::process_crash);
}

StateFolder::StateFolder(const fs::path& path, const fs::path& work_disk) {
  // With no links in it, the workspace is spelled as a step's `pwd` spells it.
  std::error_code error;
  path_ = fs::weakly_canonical(fs::absolute(path), error);
  if (error)
    throw Error("cannot use {} for state: {}; choose another with --state-dir", path.string(), error.message());
  // A folder of its own, since all in it may be emptied, and the disk may have other things or other daemons.
  const std::string own_name = "harrier-" + hex_encode(sha256(path_.string())).substr(0, 8);
  work_folders_ = work_disk.empty() ? path_ / "work" : fs::weakly_canonical(work_disk, error) / own_name;
  if (error) throw Error("cannot use {} for work folders: {}", work_disk.string(), error.message());
}

fs::path StateFolder::default_path() {
  if (is_root()) return path_of_service;
  if (const fs::path base = environment_variable("XDG_STATE_HOME"); base.is_absolute()) return base / "harrier";
  const fs::path home = environment_variable("HOME");
  if (home.empty()) throw UsageError("HOME is not set; name a folder for Harrier's state with --state-dir");
  return home / ".local/state/harrier";
}

fs::path StateFolder::work_folder(std::string_view runner_name) const {
  return work_folders() / folder_name(runner_name);
}

fs::path StateFolder::job_logs(std::string_view runner_name) const {
  return job_logs() / folder_name(runner_name);
}

fs::path StateFolder::named_caches(std::string_view pool_name, std::string_view server_name) const {
  return named_caches() / ((pool_name.empty() ? "_default" : folder_name(pool_name)) +
                           (server_name.empty() ? "" : '+' + folder_name(server_name)));
}

fs::path StateFolder::warm_copies(std::string_view pool_name) const {
  return warm_copies() / named_caches(pool_name).filename();
}

std::vector<PulledImage> StateFolder::load_pulled_images() const {
  try {
    return json_array(load(path_ / images_file).value_or(Json()), "images").get<std::vector<PulledImage>>();
  } catch (const Json::exception&) {
    throw DamagedFile(path_ / images_file, "");
  }
}

void StateFolder::save_pulled_images(const std::vector<PulledImage>& images) const {
  save(path_ / images_file, {{"images", images}}, Durability::process_crash);
}

fs::path StateFolder::dedication_file(std::string_view runner_name) const {
  return path_ / "work-servers" / (folder_name(runner_name) + ".json");
}

bool StateFolder::rededicate_work_folder(std::string_view runner_name, const std::string& url) const {
  const fs::path file = dedication_file(runner_name);
  const std::string earlier = json_string(try_parse_json(read_attribute(file)).value_or(Json()), "url");
  if (iequals(earlier, url)) return false;
  make_directories(file.parent_path(), 0700);
  save(file, {{"url", url}}, Durability::process_crash);
  return !earlier.empty();
}

fs::path StateFolder::errand_folder(std::string_view runner_name) const {
  return path_ / "errands" / folder_name(runner_name);
}

void StateFolder::remove_drafts() const {
  for (const fs::path& folder : {path_, action_store(), device_marks()}) remove_abandoned_drafts(folder);
  for (const char* parent : {"runners", "on-demand", "scale-sets", "errands"}) {
    for (const fs::path& folder : list_folder(path_ / parent)) remove_abandoned_drafts(folder);
  }
}

std::string StateFolder::load_id() const {
  return json_string(try_parse_json(read_attribute(path_ / id_file)).value_or(Json()), "id");
}

void StateFolder::make_id() const {
  if (!load_id().empty()) return;
  const Draft draft = create_draft(path_);
  write_all(draft.file.get(), dump_json({{"version", format_version}, {"id", make_uuid()}}, 2) + '\n');
  // Of the processes that share the folder, the first wins. Its file may be empty after a power cut.
  std::error_code taken;
  fs::create_hard_link(draft.path, path_ / id_file, taken);
  if (load_id().empty()) fs::rename(draft.path, path_ / id_file, taken);
  remove_tree(draft.path);
}

Drains StateFolder::load_drains() const {
  const Json fields = load(path_ / drains_file).value_or(Json());
  const std::vector<std::string> pools = json_strings(fields, "pools");
  return {json_bool(fields, "host"), {pools.begin(), pools.end()}};
}

void StateFolder::save_drains(const Drains& drains) const {
  save(path_ / drains_file, {{"host", drains.host}, {"pools", drains.pools}}, Durability::power_cut);
}

std::set<std::string> StateFolder::load_served_pools() const {
  try {
    const std::vector<std::string> names = json_strings(load(path_ / pools_file).value_or(Json()), "served");
    return {names.begin(), names.end()};
  } catch (const Error& error) {
    log_warning("{}", set_aside_if_damaged(error));
    return {};
  }
}

void StateFolder::save_served_pools(const std::set<std::string>& names) const {
  save(path_ / pools_file, {{"served", names}}, Durability::power_cut);
}

StringMap StateFolder::load_newest_releases() const {
  return json_string_map(load(path_ / releases_file).value_or(Json()), "newest");
}

void StateFolder::save_newest_releases(const StringMap& releases) const {
  save(path_ / releases_file, {{"newest", releases}}, Durability::power_cut);
}

RunnerFolder StateFolder::runner(std::string_view name) const {
  return RunnerFolder(path_ / "runners" / folder_name(name));
}

std::vector<RunnerFolder> StateFolder::runners() const {
  std::error_code error;
  std::vector<fs::path> paths;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_ / "runners", error)) {
    if (is_file(entry.path() / registration_file)) paths.push_back(entry.path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Error("cannot read {}: {}; run this as the user who registered the runners", (path_ / "runners").string(),
                error.message());
  }
  std::sort(paths.begin(), paths.end());
  return {paths.begin(), paths.end()};
}

std::vector<StoredRunner> StateFolder::readable_runners() const {
  std::vector<StoredRunner> all;
  for (const RunnerFolder& folder : runners()) {
    try {
      if (std::optional<StoredRunner> runner = folder.load_runner()) all.push_back(std::move(*runner));
    } catch (const Error&) {
      continue;
    }
  }
  return all;
}

RunnerFolder StateFolder::jit_runner(std::string_view name) const {
  return RunnerFolder(path_ / "on-demand" / folder_name(name));
}

std::vector<JitRecord> StateFolder::jit_records() const {
  return load_each<JitRecord>(path_ / "on-demand", jit_record_file);
}

std::vector<ScaleSetRecord> StateFolder::scale_sets() const {
  return load_each<ScaleSetRecord>(path_ / "scale-sets", scale_set_file);
}

void StateFolder::save_scale_set(const ScaleSetRecord& record) const {
  const fs::path folder = path_ / "scale-sets" / folder_name(record.pool);
  make_directories(folder, 0700);
  save(folder / scale_set_file, record, Durability::power_cut);
}

void StateFolder::forget_scale_set(std::string_view pool) const {
  remove_tree(path_ / "scale-sets" / folder_name(pool));
}

std::string set_aside_if_damaged(const Error& error) {
  const auto* damage = dynamic_cast<const DamagedFile*>(&error);
  if (damage == nullptr) return error.what();
  const fs::path kept = fmt::format("{}.damaged-{}", damage->file.string(), unix_seconds());
  std::error_code failure;
  fs::rename(damage->file, kept, failure);
  return failure ? error.what() : fmt::format("{}, and was set aside as {}", error.what(), kept.filename().string());
}

}  // namespace harrier::daemon
