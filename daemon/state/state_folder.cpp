#include "daemon/state/state_folder.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json_records.hpp"
#include "daemon/state/stored_json.hpp"
#include "link/worker_link.hpp"

namespace harrier::daemon {

using stored::load;
using stored::registration_file;
using stored::save;

HARRIER_JSON_RECORD(JitRecord, name, slot, pool, id, slurm_job)
HARRIER_JSON_RECORD(PulledImage, engine, pool, name, id, size, used_at)
HARRIER_JSON_RECORD(ScaleSetRecord, pool, url, id, session)

namespace {

constexpr std::string_view drains_file = "drained.json";
constexpr std::string_view id_file = "id.json";
constexpr std::string_view images_file = "images.json";
constexpr std::string_view pools_file = "pools.json";
constexpr std::string_view releases_file = "releases.json";
constexpr std::string_view jit_record_file = "runner.json";
constexpr std::string_view scale_set_file = "scale-set.json";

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
  if (safe == lower && is_plain_name(safe) && !safe.starts_with('.')) return safe;
  return fmt::format("_{}-{}", safe.substr(0, 64), hex_encode(sha256(lower)).substr(0, 8));
}

}  // namespace

void RunnerFolder::save_jit_record(const JitRecord& record) const {
  create();
  save(path_ / jit_record_file, record, Durability::process_crash);
}

StateFolder::StateFolder(const fs::path& path, const fs::path& work_disk) {
  // With no links in it, the workspace is spelled as a step's `pwd` spells it.
  std::error_code error;
  path_ = fs::weakly_canonical(absolute_path(path), error);
  if (error)
    throw Error("cannot use {} for state: {}; choose another with --state-dir", path.string(), error.message());
  // A folder of its own, since all in it may be emptied, and the disk may have other things or other daemons.
  const std::string own_name = "harrier-" + hex_encode(sha256(path_.string())).substr(0, 8);
  work_folders_ = work_disk.empty() ? path_ / "work" : fs::weakly_canonical(work_disk, error) / own_name;
  if (error) throw Error("cannot use {} for work folders: {}", work_disk.string(), error.message());
}

fs::path StateFolder::default_path() {
  fs::path folder = is_root() ? service_state_folder() : users_state_folder();
  if (folder.empty()) throw UsageError("HOME is not set; name a folder for Harrier's state with --state-dir");
  return folder;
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
  write_all(draft.file.get(), dump_json({{"version", stored::format_version}, {"id", make_uuid()}}, 2) + '\n');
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
