#include "daemon/history/history_reader.hpp"

#include <algorithm>
#include <limits>

#include "base/text/json.hpp"
#include "config/config.hpp"
#include "daemon/history/history_store.hpp"
#include "daemon/history/open_jobs.hpp"

namespace harrier::daemon {
namespace {

bool passes_filter(const JobEntry& job, const JobFilter& filter) {
  const auto is_device = [&filter](const link::DeviceUse& use) {
    return iequals(use.name, filter.device) || iequals(use.id, filter.device);
  };
  return !job.result.empty() && job.until() >= filter.since && (!filter.only_failed || job.has_failed()) &&
         (filter.pool.empty() || iequals(job.pool, filter.pool)) &&
         (filter.repository.empty() || matches_wildcards(to_lower(job.repository), to_lower(filter.repository))) &&
         (filter.device.empty() || std::ranges::any_of(job.devices, is_device));
}

std::string like_pattern_of(std::string pattern) {
  for (const std::string special : {"\\", "%", "_"}) pattern = replace_all(pattern, special, '\\' + special);
  return replace_all(pattern, "*", "%");
}

}  // namespace

HistoryReader::HistoryReader(const StateFolder& state) {
  if (std::error_code closed; !fs::exists(state.history_file(), closed) && closed)
    throw Error("cannot read {}: {}; run this as the daemon's user", state.history_file().string(), closed.message());
  // The files first: a job that is stored meanwhile is then in both, and not in neither.
  std::vector<OpenJob> open = OpenJobs(state.open_jobs()).all_with_notes();
  if (is_file(state.history_file())) {
    database_.emplace(state.history_file(), false).run_script("BEGIN");
    if (!has_history_tables(*database_, state.history_file())) database_.reset();
  }
  for (OpenJob& job : open) {
    if (database_ && database_->number("SELECT 1 FROM jobs WHERE id = ?", {job.entry.id}) != 0) continue;
    const bool has_runner = job.entry.result.empty() || is_file(job.runner_folder / link::hold_file);
    if (has_runner) unfinished_.push_back(job.entry);
    open_.push_back(std::move(job.entry));
  }
  std::ranges::sort(open_, {}, &JobEntry::until);
}

JobEntry HistoryReader::read_job(std::int64_t seq) const {
  Rows row = database_.value().query(
      "SELECT id, job_id, name, repository, workflow, ref, actor, link, server, pool, runner, began, ended, result, "
      "faults, log FROM jobs WHERE seq = ?",
      {seq});
  row.next();
  JobEntry job{row.text(0),     row.text(1),  row.text(2),
               row.text(3),     row.text(4),  row.text(5),
               row.text(6),     row.text(7),  row.text(8),
               row.text(9),     row.text(10), row.integer(11),
               row.integer(12), row.text(13), json_strings(try_parse_json(row.text(14)).value_or(Json()), "faults"),
               row.text(15)};
  Rows leases = database_.value().query(
      "SELECT name, id, began, ended, peak_memory, utilisation, peak_utilisation, fault FROM leases WHERE job = ?",
      {seq});
  while (leases.next()) {
    job.devices.push_back({leases.text(0), leases.text(1), leases.integer(2), leases.integer(3), leases.integer(4),
                           leases.real(5), static_cast<int>(leases.integer(6)), leases.text(7)});
  }
  return job;
}

std::vector<JobEntry> HistoryReader::jobs(const JobFilter& filter, std::size_t most) const {
  std::vector<JobEntry> found;
  std::ranges::copy_if(open_, std::back_inserter(found),
                       [&](const JobEntry& job) { return passes_filter(job, filter); });
  for (JobEntry& job : found) job.steps.clear();
  if (database_) {
    std::string sql = "SELECT seq FROM jobs INDEXED BY jobs_by_time WHERE until >= ?";
    std::vector<SqlValue> values{filter.since};
    const auto require = [&](const char* condition, const std::string& value) {
      sql += condition;
      values.emplace_back(value);
    };
    if (filter.only_failed) sql += " AND result IN ('failed', 'lost')";
    if (!filter.pool.empty()) require(" AND pool = ?", filter.pool);
    if (!filter.repository.empty()) require(R"( AND repository LIKE ? ESCAPE '\')", like_pattern_of(filter.repository));
    if (!filter.device.empty()) {
      const bool is_name =
          database_->number("SELECT 1 FROM usage_days WHERE grouping = 'device' AND name = ?", {filter.device}) != 0;
      is_name ? require(" AND instr(devices, ?)", ',' + to_lower(filter.device) + ',')
              : require(" AND seq IN (SELECT job FROM leases WHERE id = ?)", filter.device);
    }
    values.emplace_back(static_cast<std::int64_t>(most));
    for (Rows rows = database_->query(sql + " ORDER BY until DESC LIMIT ?", values); rows.next();)
      found.push_back(read_job(rows.integer(0)));
  }
  std::ranges::stable_sort(found, std::greater(), &JobEntry::until);
  found.resize(std::min(found.size(), most));
  return found;
}

std::optional<JobEntry> HistoryReader::find(const std::string& id) const {
  if (const auto open = std::ranges::find(open_, id, &JobEntry::id); open != open_.end()) return *open;
  const std::int64_t seq = database_ ? database_->number("SELECT seq FROM jobs WHERE id = ?", {id}) : 0;
  if (seq == 0) return std::nullopt;
  JobEntry job = read_job(seq);
  if (Rows steps = database_.value().query("SELECT notes FROM steps WHERE job = ?", {seq}); steps.next())
    job.steps = link::decode_worker_notes(steps.text(0)).steps;
  return job;
}

std::vector<Outage> HistoryReader::outages(const JobFilter& filter, std::size_t most) const {
  std::vector<Outage> found;
  if (!database_ || !filter.repository.empty()) return found;
  Rows rows = database_->query(
      "SELECT scope, name, kind, reason, began, ended FROM outages WHERE (ended = 0 OR ended >= ?1) AND (?2 || ?3 = '' "
      "OR "
      "scope = 'host' OR name = iif(scope = 'device', ?2, ?3) COLLATE NOCASE) ORDER BY seq DESC LIMIT ?4",
      {filter.since, filter.device, filter.pool, static_cast<std::int64_t>(most)});
  while (rows.next())
    found.push_back({rows.text(0), rows.text(1), rows.text(2), rows.text(3), rows.integer(4), rows.integer(5)});
  return found;
}

void HistoryReader::for_each_stored(std::int64_t from, std::int64_t to,
                                    const std::function<void(const JobEntry&)>& visit) const {
  if (!database_) return;
  Rows rows = database_->query(
      "SELECT seq, jobs.id, jobs.name, repository, workflow, pool, runner, jobs.began, jobs.ended, result, "
      "leases.name, "
      "leases.began, leases.ended, utilisation FROM jobs INDEXED BY jobs_by_time LEFT JOIN leases ON job = seq "
      "WHERE until >= ? AND jobs.began < ? ORDER BY until",
      {from, to});
  for (bool has_row = rows.next(); has_row;) {
    JobEntry job{.id = rows.text(1),
                 .name = rows.text(2),
                 .repository = rows.text(3),
                 .workflow = rows.text(4),
                 .pool = rows.text(5),
                 .runner = rows.text(6),
                 .began = rows.integer(7),
                 .ended = rows.integer(8),
                 .result = rows.text(9)};
    for (const std::int64_t seq = rows.integer(0); has_row && rows.integer(0) == seq; has_row = rows.next()) {
      if (rows.integer(11) == 0) continue;
      job.devices.push_back(
          {.name = rows.text(10), .began = rows.integer(11), .ended = rows.integer(12), .utilisation = rows.real(13)});
    }
    visit(job);
  }
}

void HistoryReader::for_each_job(std::int64_t from, std::int64_t to,
                                 const std::function<void(const JobEntry&)>& visit) const {
  for_each_stored(from, to, visit);
  for (const JobEntry& job : open_) {
    if (job.until() >= from && job.began < to) visit(job);
  }
}

UsageByName HistoryReader::usage(std::string_view grouping, std::int64_t since) const {
  UsageByName totals;
  for (const JobEntry& job : open_) {
    if (job.until() >= since) add_usage(totals, grouping, job, since, std::numeric_limits<std::int64_t>::max());
  }
  if (!database_) return totals;
  // Only the first day, of which a part counts, is taken from the jobs themselves.
  const std::int64_t first_whole_day = (since / day_in_milliseconds) + 1;
  const std::int64_t midnight = first_whole_day * day_in_milliseconds;
  for_each_stored(since, midnight, [&](const JobEntry& job) { add_usage(totals, grouping, job, since, midnight); });
  Rows days = database_->query(
      "SELECT name, jobs, in_jobs, leased, measured, busy FROM usage_days WHERE grouping = ? AND day >= ?",
      {std::string(grouping), first_whole_day});
  while (days.next()) {
    Usage& usage = totals[days.text(0)];
    usage = {usage.jobs + days.integer(1), usage.in_jobs + days.integer(2), usage.leased + days.integer(3),
             usage.measured + days.integer(4), usage.busy + days.real(5)};
  }
  return totals;
}

std::int64_t parse_since(std::string_view text) {
  const std::optional<Duration> span = config::parse_duration(text);
  if (!span) throw UsageError("'since' takes a time of at most a year, with its unit, such as 12h or 7d");
  return unix_milliseconds() - span->count();
}

std::string parse_grouping(std::string_view text) {
  if (std::ranges::count(usage_groupings, to_lower(text)) == 0)
    throw UsageError("'by' takes one of repository, workflow, pool and device");
  return to_lower(text);
}

Json history_json(const HistoryReader& history, const JobFilter& filter, std::size_t most) {
  const std::vector<JobEntry> found = history.jobs(filter, most + 1);
  Json jobs = Json::array();
  for (std::size_t at = 0; at < std::min(found.size(), most); ++at) jobs.push_back(job_entry_json(found[at]));
  Json outages = Json::array();
  for (const Outage& outage : history.outages(filter, most)) outages.push_back(outage_json(outage));
  return {{"jobs", jobs}, {"has_more", found.size() > most}, {"outages", outages}};
}

}  // namespace harrier::daemon
