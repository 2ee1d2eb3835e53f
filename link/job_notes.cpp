#include "link/job_notes.hpp"

#include "base/text/json_records.hpp"

namespace harrier::link {

HARRIER_JSON_RECORD(DeviceUse, name, id, began, ended, peak_memory, utilisation, peak_utilisation, fault)
HARRIER_JSON_RECORD(StepNote, name, began, ended, result)
HARRIER_JSON_RECORD(WorkerNotes, steps, result, ended, faults)
HARRIER_JSON_RECORD(JobNotes, seen, devices, from_worker)

namespace {

constexpr int notes_version = 1;

std::string with_notes_version(Json fields) {
  fields["version"] = notes_version;
  return dump_json(fields);
}

template <typename Notes>
Notes decode_notes(std::string_view text) {
  try {
    const Json fields = try_parse_json(text).value_or(Json());
    return json_integer(fields, "version") == notes_version ? fields.get<Notes>() : Notes();
  } catch (const Json::exception&) {
    return {};
  }
}

}  // namespace

std::string encode_notes(const WorkerNotes& notes) {
  return with_notes_version(notes);
}

std::string encode_notes(const JobNotes& notes) {
  return with_notes_version(notes);
}

WorkerNotes decode_worker_notes(std::string_view text) {
  return decode_notes<WorkerNotes>(text);
}

JobNotes decode_job_notes(std::string_view text) {
  return decode_notes<JobNotes>(text);
}

}  // namespace harrier::link
