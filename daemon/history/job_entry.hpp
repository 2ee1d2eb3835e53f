#pragma once

#include <string>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "link/job_notes.hpp"

namespace harrier::daemon {

struct JobRecord;

/// One job, as the history has it. Times are in milliseconds since 1970.
struct JobEntry {
  /// When the host was last busy with it, which for a held job is after its end.
  std::int64_t until() const;
  bool has_failed() const { return result == "failed" || result == "lost"; }

  /// The host's own, and the server's.
  std::string id;
  std::string job_id;
  std::string name;
  std::string repository;
  std::string workflow;
  std::string ref;
  std::string actor;
  std::string link;
  std::string server;
  std::string pool;
  std::string runner;
  std::int64_t began = 0;
  /// While it runs this is the present, and `result` is empty.
  std::int64_t ended = 0;
  std::string result;
  std::vector<std::string> faults;
  /// Below the folder of logs; empty if none was kept.
  std::string log;
  std::vector<link::DeviceUse> devices;
  std::vector<link::StepNote> steps;
};

/// A time in which a device, a pool or the host took no jobs.
struct Outage {
  /// `device`, `pool` or `host`; and `quarantine` or `drain`.
  std::string scope;
  std::string name;
  std::string kind;
  std::string reason;
  std::int64_t began = 0;
  /// Zero while it lasts.
  std::int64_t ended = 0;

  bool operator==(const Outage&) const = default;
};

/// The same for every daemon that meets the job.
std::string history_id_of(const JobRecord& job);
/// As `harrier jobs --json` prints them.
Json job_entry_json(const JobEntry& job);
Json outage_json(const Outage& outage);
std::string format_milliseconds(std::int64_t time);

}  // namespace harrier::daemon
