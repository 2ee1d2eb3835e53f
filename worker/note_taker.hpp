#pragma once

#include "link/job_notes.hpp"
#include "link/supervisor.hpp"
#include "worker/log/timeline.hpp"

namespace harrier::worker {

/// Tells the host's history how a job goes.
class NoteTaker {
 public:
  /// With no supervisor it does nothing.
  explicit NoteTaker(link::Supervisor* supervisor) : supervisor_(supervisor) {}

  /// Until it is cancelled.
  Task<> follow(Timeline* timeline);
  /// `faults` must be masked.
  void conclude(const protocol::JobReport& report, std::vector<std::string> faults);

 private:
  void send(const std::vector<const protocol::StepReport*>& steps, link::WorkerNotes notes) const;

  link::Supervisor* supervisor_;
  bool is_concluded_ = false;
};

}  // namespace harrier::worker
