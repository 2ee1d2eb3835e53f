#pragma once

#include <functional>

#include "base/os/async_fd.hpp"
#include "cli/run/run_progress.hpp"
#include "hub/client.hpp"

namespace harrier::cli {

/// Shows a submitted run on standard output until it ends. The first Ctrl-C cancels the run, the second also the jobs
/// that would go on regardless, and the third stops waiting.
class RunFollower {
 public:
  /// `observe` sees each batch of events before it is shown, and may be empty.
  RunFollower(hub::RunClient& client, StopSignals& signals,
              std::function<void(const std::vector<hub::RunEvent>&)> observe)
      : client_(client), signals_(signals), observe_(std::move(observe)) {}

  /// True if the run succeeded, and all of it was shown.
  Task<bool> follow();

 private:
  Task<> show_events();
  Task<> obey_signals();
  Task<> keep_clock_running();
  Task<> print(bool is_last);
  Task<> watch();

  hub::RunClient& client_;
  StopSignals& signals_;
  std::function<void(const std::vector<hub::RunEvent>&)> observe_;
  RunProgress progress_;
  std::string conclusion_;
  bool is_printing_ = false;
  Notifier printed_;
  /// Why standard output takes nothing more.
  std::string output_failure_;
};

}  // namespace harrier::cli
