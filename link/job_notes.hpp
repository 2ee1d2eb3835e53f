#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What a job leaves on disk for the history, since no daemon may be there when it ends. Times are in milliseconds since
// 1970, and zero until they have come. A figure that the driver does not give is negative.
namespace harrier::link {

struct DeviceUse {
  std::string name;
  std::string id;
  std::int64_t began = 0;
  std::int64_t ended = 0;
  std::int64_t peak_memory = -1;
  /// In percent.
  double utilisation = -1;
  int peak_utilisation = -1;
  std::string fault;
};

struct StepNote {
  std::string name;
  std::int64_t began = 0;
  std::int64_t ended = 0;
  std::string result;
};

/// All of it is masked.
struct WorkerNotes {
  std::vector<StepNote> steps;
  std::string result;
  std::int64_t ended = 0;
  /// Why the host refused, ended or could not run the job.
  std::vector<std::string> faults;
};

struct JobNotes {
  /// When its supervisor was last known to be alive.
  std::int64_t seen = 0;
  std::vector<DeviceUse> devices;
  /// From encode_notes(). The supervisor does not read it.
  std::string from_worker;
};

inline constexpr std::size_t longest_worker_notes = 256 << 10;

std::string encode_notes(const WorkerNotes& notes);
std::string encode_notes(const JobNotes& notes);
/// What cannot be understood is left empty.
WorkerNotes decode_worker_notes(std::string_view text);
JobNotes decode_job_notes(std::string_view text);

}  // namespace harrier::link
