#pragma once

#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {

/// Gives each job the folders for its own repository's git mirror and cache copies, and keeps them within their limits.
class WarmCopies final : public ResourceManager {
 public:
  /// Both must outlive it.
  WarmCopies(const StateFolder* state, const Settings* settings) : state_(*state), settings_(*settings) {}

  /// Trims until it is cancelled. Only the daemon does: another process may have another configuration.
  Task<> keep();

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override;
  Task<> end_job(JobPlace job, bool lost) override;

 private:
  const StateFolder& state_;
  const Settings& settings_;
  bool may_have_grown_ = true;
  Notifier grown_;
};

}  // namespace harrier::daemon
