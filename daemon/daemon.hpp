#pragma once

#include <list>
#include <memory>
#include <optional>

#include "daemon/enrolment.hpp"
#include "daemon/runner.hpp"

namespace harrier::daemon {

/// Serves the stored runners and the configured pools of one state folder.
class Daemon {
 public:
  /// Throws Error if another daemon has the folder, or there is nothing to serve. `site` must outlive it.
  explicit Daemon(Site* site);

  /// Until it is cancelled, or no runner is left that could ever take a job. Running jobs are left to run on.
  Task<> run();

 private:
  /// A place for one runner, whether or not it is registered.
  struct Seat {
    /// Shown while there is no runner.
    RunnerStatus status;
    std::optional<WantedRunner> wanted;
    std::optional<StoredRunner> stored;
    std::unique_ptr<Runner> runner;
  };

  void seat_pools();
  void seat_stored_runners();
  Task<> serve_seats();
  Task<> serve(Seat* seat);
  Task<> enrol(Seat* seat);
  Task<> enrol_once(Seat* seat);
  std::string status() const;

  Site* site_;
  Fd lock_;
  std::optional<Enrolment> enrolment_;
  Mutex enrolling_;
  /// The last failure to register, which all seats share and so is logged once.
  std::optional<protocol::ServiceError::Kind> enrolment_failure_;
  std::list<Seat> seats_;
};

/// What is stored in the folder, for when no daemon runs.
std::vector<RunnerStatus> stored_status(const StateFolder& state);

}  // namespace harrier::daemon
