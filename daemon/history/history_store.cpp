#include "daemon/history/history_store.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "base/time.hpp"
#include "daemon/history/usage.hpp"

namespace harrier::daemon {
namespace {

constexpr int history_version = 1;
constexpr std::int64_t most_jobs_with_steps = 20'000;
constexpr std::int64_t most_outages = 100'000;
constexpr std::int64_t most_days_of_usage = 400;

// Every filter can be judged from jobs_by_time alone, and usage is summed by the day as jobs come in. That is what
// keeps an answer quick with a million jobs. `devices` is their names, each between commas.
constexpr const char* history_schema = R"(
  CREATE TABLE jobs(seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, job_id TEXT, name TEXT,
    repository TEXT COLLATE NOCASE, workflow TEXT, ref TEXT, actor TEXT, link TEXT, server TEXT, pool TEXT COLLATE NOCASE,
    runner TEXT, began INTEGER, ended INTEGER, until INTEGER, result TEXT, faults TEXT, log TEXT, devices TEXT);
  CREATE INDEX jobs_by_time ON jobs(until, began, result, repository, pool, devices);
  CREATE TABLE leases(job INTEGER, place INTEGER, name TEXT, id TEXT COLLATE NOCASE, began INTEGER, ended INTEGER,
    peak_memory INTEGER, utilisation REAL, peak_utilisation INTEGER, fault TEXT, PRIMARY KEY(job, place)) WITHOUT ROWID;
  CREATE TABLE steps(job INTEGER PRIMARY KEY, notes TEXT);
  CREATE TABLE usage_days(grouping TEXT, day INTEGER, name TEXT COLLATE NOCASE, jobs INTEGER, in_jobs INTEGER,
    leased INTEGER, measured INTEGER, busy REAL, PRIMARY KEY(grouping, day, name)) WITHOUT ROWID;
  CREATE TABLE outages(seq INTEGER PRIMARY KEY, scope TEXT, name TEXT, kind TEXT, reason TEXT, began INTEGER,
    ended INTEGER);
  PRAGMA user_version = 1;
)";

void store_usage(const Database& database, const JobEntry& job) {
  const std::int64_t last_day = job.until() / day_in_milliseconds;
  for (std::int64_t day = std::max(job.began / day_in_milliseconds, last_day - most_days_of_usage); day <= last_day;
       ++day) {
    for (const std::string_view grouping : usage_groupings) {
      UsageByName totals;
      add_usage(totals, grouping, job, day * day_in_milliseconds, (day + 1) * day_in_milliseconds);
      for (const auto& [name, usage] : totals) {
        database.change(
            "INSERT INTO usage_days VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET jobs = jobs + ?4, "
            "in_jobs = in_jobs + ?5, leased = leased + ?6, measured = measured + ?7, busy = busy + ?8",
            {std::string(grouping), day, name, usage.jobs, usage.in_jobs, usage.leased, usage.measured, usage.busy});
      }
    }
  }
}

void store_job(const Database& database, const JobEntry& job) {
  std::string devices = ",";
  for (const link::DeviceUse& use : job.devices) devices += to_lower(use.name) + ',';
  const int added =
      database.change("INSERT OR IGNORE INTO jobs VALUES(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      {job.id, job.job_id, job.name, job.repository, job.workflow, job.ref, job.actor, job.link,
                       job.server, job.pool, job.runner, job.began, job.ended, job.until(), job.result,
                       dump_json(Json{{"faults", job.faults}}), job.log, devices});
  if (added == 0) return;
  const std::int64_t seq = database.number("SELECT last_insert_rowid()");
  for (std::int64_t place = 0; const link::DeviceUse& use : job.devices) {
    database.change("INSERT INTO leases VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    {seq, place++, use.name, use.id, use.began, use.ended, use.peak_memory, use.utilisation,
                     std::int64_t{use.peak_utilisation}, use.fault});
  }
  database.change("INSERT INTO steps VALUES(?, ?)", {seq, link::encode_notes(link::WorkerNotes{.steps = job.steps})});
  store_usage(database, job);
}

void store_outages(const Database& database, std::int64_t time, std::vector<Outage> present) {
  std::vector<std::int64_t> over;
  for (Rows open = database.query("SELECT seq, scope, name, kind FROM outages WHERE ended = 0"); open.next();) {
    const auto is_it = [&open](const Outage& outage) {
      return outage.scope == open.text(1) && outage.name == open.text(2) && outage.kind == open.text(3);
    };
    if (std::erase_if(present, is_it) == 0) over.push_back(open.integer(0));
  }
  for (const std::int64_t seq : over) database.change("UPDATE outages SET ended = ? WHERE seq = ?", {time, seq});
  for (const Outage& outage : present) {
    database.change("INSERT INTO outages VALUES(NULL, ?, ?, ?, ?, ?, 0)",
                    {outage.scope, outage.name, outage.kind, outage.reason, time});
  }
}

void drop_old_history(const Database& database, int most_jobs) {
  const std::int64_t newest = database.number("SELECT max(seq) FROM jobs");
  database.change("DELETE FROM jobs WHERE seq <= ?", {newest - most_jobs});
  database.change("DELETE FROM leases WHERE job <= ?", {newest - most_jobs});
  database.change("DELETE FROM steps WHERE job <= ?",
                  {newest - std::min<std::int64_t>(most_jobs, most_jobs_with_steps)});
  database.change("DELETE FROM outages WHERE ended != 0 AND seq <= (SELECT max(seq) FROM outages) - ?", {most_outages});
  for (const std::string_view grouping : usage_groupings) {
    database.change("DELETE FROM usage_days WHERE grouping = ? AND day < ?",
                    {std::string(grouping), (unix_milliseconds() / day_in_milliseconds) - most_days_of_usage});
  }
}

}  // namespace

bool has_history_tables(const Database& database, const fs::path& file) {
  const std::int64_t version = database.number("PRAGMA user_version");
  if (version > history_version) throw Error("{} was written by a newer Harrier; upgrade this one", file.string());
  return version != 0;
}

void store_history(const fs::path& file, const HistoryBatch& batch, int most_jobs) {
  make_directories(file.parent_path(), 0700);
  const Database database(file, true);
  database.run_script("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE");
  if (!has_history_tables(database, file)) database.run_script(history_schema);
  for (const JobEntry& job : batch.jobs) store_job(database, job);
  for (const auto& [time, present] : batch.outages) store_outages(database, time, present);
  drop_old_history(database, most_jobs);
  database.run_script("COMMIT");
}

}  // namespace harrier::daemon
