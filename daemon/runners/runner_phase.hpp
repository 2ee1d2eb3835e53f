#pragma once

namespace harrier::daemon {

/// What a runner is doing. Each phase is one wait. When that is over the runner is `deciding`, and next_phase() says
/// what follows; only `leaving` and `recovering` are entered from within another phase.
enum class RunnerPhase {
  deciding,
  standing_aside,  ///< It has no use for a session: it closes one that is open, and waits.
  checking_in,     ///< It shows the server that it is alive, and takes no job.
  renewing,        ///< It closes a session that is out of date.
  opening,
  polling,
  leaving,  ///< From `polling`: it closes the session under the open poll, and waits for a job that was on its way.
  taking,
  recovering,  ///< From any: it waits after a failure, and leaves its place to another runner meanwhile.
  finished,
};

/// All that decides the next phase.
struct RunnerSituation {
  enum class Session { closed, open, outdated };

  /// It is to end as soon as it has no job, and no job is on offer.
  bool is_retiring = false;
  /// It is to end as soon as it has no job: it has given up, or is ephemeral and has had its job.
  bool is_spent = false;
  bool has_job = false;
  bool has_offer = false;
  /// Whether the host could start a job of its pool.
  bool has_place = false;
  bool check_in_is_due = false;
  Session session = Session::closed;
  /// The server has the result of its job, and would take the runner for a free one.
  bool holds_job = false;
};

constexpr RunnerPhase next_phase(const RunnerSituation& now) {
  using Session = RunnerSituation::Session;
  if (now.holds_job) return RunnerPhase::standing_aside;
  // While a job runs only a poll can bring its cancellation, and to close the session might cost the job.
  if (now.has_job) return now.session == Session::closed ? RunnerPhase::opening : RunnerPhase::polling;
  if (now.is_spent || (now.is_retiring && !now.has_offer)) return RunnerPhase::finished;
  // The server counts on a runner that it has made an offer, whatever has changed here since.
  if (now.has_offer) return now.session == Session::closed ? RunnerPhase::opening : RunnerPhase::taking;
  if (!now.has_place)
    return now.check_in_is_due && now.session == Session::closed ? RunnerPhase::checking_in
                                                                 : RunnerPhase::standing_aside;
  if (now.session == Session::closed) return RunnerPhase::opening;
  return now.session == Session::outdated ? RunnerPhase::renewing : RunnerPhase::polling;
}

}  // namespace harrier::daemon
