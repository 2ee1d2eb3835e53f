#pragma once

#include "config/config.hpp"

namespace harrier::daemon {

/// Decides when a worker is ended. It counts the looks that it gets, and reads no clock: a host that was suspended, or
/// a daemon that got no processor, must not cost a job.
class WorkerWatch {
 public:
  explicit WorkerWatch(config::WorkerLimits limits) : limits_(limits) {}

  /// The time between two looks.
  Duration interval() const;
  /// Its steps may go on for that long.
  void note_cancellation(Duration time_for_steps);
  /// Returns why it is to be ended, to follow "The runner's worker process"; or nothing.
  std::string look(bool owes_answer, bool is_past_steps);
  /// Whether the server should now be asked if it still wants the job.
  bool is_in_doubt() const;

 private:
  config::WorkerLimits limits_;
  Duration silent_for_{};
  /// Absent while the job is wanted.
  std::optional<Duration> time_left_;
};

}  // namespace harrier::daemon
