#include "worker/steps/step_interruption.hpp"

namespace harrier::worker {
namespace {

bool survives_cancellation(const StepRun& run) {
  try {
    return !run.is_background() && run.condition_holds();
  } catch (const Error& error) {
    run.log.error(error.what());
    return false;
  }
}

/// Ends when the step must stop; `*timed_out` tells why.
Task<> wait_for_interruption(StepRun* run, JobSignals* signals, bool* timed_out) {
  // The hook that tidies up after a job runs even when the job is given up.
  const bool was_aborted = run->node == nullptr && signals->aborted;
  for (bool judged_again = run->saw_cancellation;;) {
    if (run->is_stopped() || (signals->aborted && !was_aborted)) co_return;
    if (signals->cancelled && !std::exchange(judged_again, true) && !survives_cancellation(*run)) co_return;
    if (!run->deadline) {
      co_await signals->changed.wait();
      continue;
    }
    *timed_out = SteadyClock::now() >= *run->deadline;
    if (*timed_out) co_return;
    co_await signals->changed.wait_for(std::chrono::ceil<Duration>(*run->deadline - SteadyClock::now()));
  }
}

}  // namespace

Task<bool> run_interruptibly(StepRun* run, JobSignals* signals, Task<> work) {
  bool timed_out = false;
  const bool finished = co_await race(std::move(work), wait_for_interruption(run, signals, &timed_out));
  if (finished) co_return true;
  run->outcome = timed_out ? Conclusion::failed : Conclusion::canceled;
  if (!timed_out) {
    run->log.error("The operation was canceled.");
  } else if (run->parent != nullptr) {
    run->log.error("The action has timed out.");
  } else {
    run->log.error(fmt::format("The {} '{}' has timed out after {} minutes.",
                               run->is_background() ? "background step" : "action", run->log.report().name,
                               run->timeout_minutes));
  }
  co_return false;
}

}  // namespace harrier::worker
