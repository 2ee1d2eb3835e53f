#include "daemon/history/open_jobs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text/json_records.hpp"

namespace harrier::daemon {

HARRIER_JSON_RECORD(JobEntry, id, job_id, name, repository, workflow, ref, actor, link, server, pool, runner, began,
                    ended, result, faults, log)

namespace {

constexpr int open_job_version = 1;
/// A supervisor writes its notes four times as often.
constexpr std::int64_t longest_silence = 60'000;

}  // namespace

void OpenJobs::save(const OpenJob& job) const {
  make_directories(folder_.parent_path(), 0700);
  make_directories(folder_, 0700);
  Json fields = job.entry;
  fields["runner_folder"] = job.runner_folder.string();
  fields["version"] = open_job_version;
  write_file_atomically(entry_file(job.entry.id), dump_json(fields), 0600, Durability::process_crash);
}

void OpenJobs::remove(const std::string& id) const {
  remove_tree(entry_file(id));
  remove_tree(notes_file(id));
}

std::optional<OpenJob> OpenJobs::load(const std::string& id) const {
  if (!is_plain_name(id)) return std::nullopt;
  try {
    const Json fields = try_parse_json(read_attribute(entry_file(id))).value_or(Json());
    if (json_integer(fields, "version") != open_job_version || json_string(fields, "id") != id) return std::nullopt;
    return OpenJob{fields.get<JobEntry>(), json_string(fields, "runner_folder")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

OpenJob OpenJobs::with_notes(OpenJob job, std::int64_t end) const {
  JobEntry& entry = job.entry;
  link::JobNotes notes;
  try {
    notes = link::decode_job_notes(read_file_if_present(notes_file(entry.id)).value_or(""));
  } catch (const Error&) {
    // The job is then recorded without them.
  }
  link::WorkerNotes workers = link::decode_worker_notes(notes.from_worker);
  const std::int64_t now = unix_milliseconds();
  const std::int64_t seen = std::max(notes.seen, entry.began);
  job.is_silent = now - seen > longest_silence;
  if (end == 0) end = entry.ended != 0 ? entry.ended : job.is_silent ? seen : now;
  if (entry.result.empty() || entry.result == "unknown")
    entry.result = workers.result.empty() ? entry.result : workers.result;
  // A worker's own words are not trusted beyond the time that it was there.
  entry.ended = std::max(entry.began, workers.ended != 0 ? std::min(workers.ended, end) : end);
  for (std::string& fault : workers.faults) {
    if (std::ranges::count(entry.faults, fault) == 0) entry.faults.push_back(std::move(fault));
  }
  entry.steps = std::move(workers.steps);
  entry.devices = std::move(notes.devices);
  for (link::DeviceUse& use : entry.devices) use.ended = std::max(use.began, use.ended != 0 ? use.ended : end);
  return job;
}

std::vector<OpenJob> OpenJobs::all_with_notes() const {
  std::vector<OpenJob> all;
  for (const fs::path& file : list_folder(folder_)) {
    std::optional<OpenJob> job = file.extension() == ".json" ? load(file.stem().string()) : std::nullopt;
    if (job) all.push_back(with_notes(std::move(*job)));
  }
  return all;
}

void OpenJobs::remove_strays() const {
  remove_abandoned_drafts(folder_);
  for (const fs::path& file : list_folder(folder_)) {
    if ((file.extension() == ".json" || file.extension() == ".notes") && !load(file.stem().string()))
      remove(file.stem().string());
  }
}

}  // namespace harrier::daemon
