#include "base/text/columns.hpp"
#include "base/text/json.hpp"
#include "cli/commands.hpp"
#include "daemon/history/history_reader.hpp"

namespace harrier::cli {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

/// The daemon sets a damaged history aside when it next writes.
template <typename Ask>
Json ask_history(const fs::path& state_dir, const Ask& ask) {
  try {
    return ask(daemon::HistoryReader(daemon::StateFolder(state_dir)));
  } catch (const daemon::DamagedFile& damage) {
    throw Error("{}; move it away, and the daemon begins a new one", damage.what());
  }
}

std::string shown_moment(const Json& object, std::string_view name) {
  const std::optional<WallTime> time = parse_time(json_string(object, name));
  return time ? format_time(*time, 0) : "-";
}

std::string shown_percent(const Json& figure) {
  return figure.is_null() ? "-" : fmt::format("{:.0f}%", figure.get<double>());
}

void print_jobs(const Json& history) {
  TextRows jobs{{"JOB", "STARTED", "TIME", "RESULT", "REPOSITORY", "NAME", "RUNNER", "DEVICES", "BUSY", ""}};
  for (const Json& job : history["jobs"]) {
    const std::string devices = join(json_strings(job, "devices"), ",");
    jobs.push_back({json_string(job, "id"), shown_moment(job, "started_at"),
                    format_duration(Duration(static_cast<std::int64_t>(job["seconds"].get<double>() * 1000))),
                    json_string(job, "result"), json_string(job, "repository"), json_string(job, "name"),
                    json_string(job, "runner"), devices.empty() ? "-" : devices,
                    shown_percent(job["utilization_percent"]), join(json_strings(job, "faults"), " ")});
  }
  fmt::print("{}", jobs.size() == 1 ? "The history has no such job.\n" : format_table(std::move(jobs)));
  if (json_bool(history, "has_more")) fmt::print("There are earlier ones; raise --limit.\n");
  TextRows outages{{"OUT OF SERVICE", "FROM", "UNTIL", "WHY", ""}};
  for (const Json& outage : history["outages"]) {
    outages.push_back({json_string(outage, "scope") + ' ' + json_string(outage, "name"),
                       shown_moment(outage, "started_at"), shown_moment(outage, "ended_at"),
                       json_string(outage, "kind"), json_string(outage, "reason")});
  }
  if (outages.size() > 1) fmt::print("\n{}", format_table(std::move(outages)));
}

class JobsCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--device", "NAME", &filter_.device, "Only jobs that had this device, by its name or id");
    arguments.option("--repository", "OWNER/NAME", &filter_.repository, "Only its jobs; * stands for anything");
    arguments.option("--pool", "NAME", &filter_.pool, "Only this pool's jobs");
    arguments.flag("--failed", &filter_.only_failed, "Only jobs that failed or were lost");
    arguments.option("--since", "TIME", &since_, "Only jobs of the last 12h, 7d or the like");
    arguments.number("--limit", &limit_, 1, 100'000, "The most jobs to list (default 30, and 1000 as JSON)");
    arguments.flag("--json", &json_, "Print JSON");
  }

  Task<int> run(fs::path state_dir) override {
    if (!since_.empty()) filter_.since = daemon::parse_since(since_);
    const int most = limit_ != 0 ? limit_ : json_ ? 1000 : 30;
    const Json history = ask_history(state_dir, [this, most](const daemon::HistoryReader& reader) {
      return daemon::history_json(reader, filter_, most);
    });
    json_ ? fmt::print("{}\n", dump_json(history, 2)) : print_jobs(history);
    co_return 0;
  }

 private:
  daemon::JobFilter filter_;
  std::string since_;
  int limit_ = 0;
  bool json_ = false;
};

void print_usage(const std::string& grouping, const Json& rows) {
  TextRows table{{to_upper(grouping), "JOBS", "JOB HOURS", "DEVICE HOURS LEASED", "BUSY", "SHARE BUSY"}};
  for (const Json& row : rows) {
    const double leased = row["device_hours_leased"];
    const Json& busy = row["device_hours_busy"];
    const std::string name = json_string(row, "name");
    table.push_back({name.empty() ? "-" : name, json_string(row, "jobs"),
                     fmt::format("{:.2f}", row["job_hours"].get<double>()), fmt::format("{:.2f}", leased),
                     busy.is_null() ? "-" : fmt::format("{:.2f}", busy.get<double>()),
                     shown_percent(busy.is_null() || leased == 0 ? Json() : Json(100 * busy.get<double>() / leased))});
  }
  fmt::print("{}", table.size() == 1 ? "The history has no job of that time.\n" : format_table(std::move(table)));
}

class UsageCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--by", "WHAT", &grouping_, "repository (the default), workflow, pool or device");
    arguments.option("--since", "TIME", &since_, "How far back (default 30d)");
    arguments.flag("--json", &json_, "Print JSON");
    arguments.flag("--csv", &csv_, "Print CSV");
  }

  Task<int> run(fs::path state_dir) override {
    if (json_ && csv_) throw UsageError("give --json or --csv, not both");
    const std::string grouping = daemon::parse_grouping(grouping_);
    const std::int64_t since = daemon::parse_since(since_);
    const Json rows = ask_history(state_dir, [&grouping, since](const daemon::HistoryReader& reader) {
      return daemon::usage_json(reader.usage(grouping, since));
    });
    if (json_) {
      fmt::print("{}\n",
                 dump_json({{"by", grouping}, {"since", daemon::format_milliseconds(since)}, {"usage", rows}}, 2));
    } else if (csv_) {
      fmt::print("{}", daemon::usage_csv(grouping, rows));
    } else {
      print_usage(grouping, rows);
    }
    co_return 0;
  }

 private:
  std::string grouping_ = "repository";
  std::string since_ = "30d";
  bool json_ = false;
  bool csv_ = false;
};

}  // namespace

std::unique_ptr<Command> make_jobs_command() {
  return std::make_unique<JobsCommand>();
}

std::unique_ptr<Command> make_usage_command() {
  return std::make_unique<UsageCommand>();
}

}  // namespace harrier::cli
