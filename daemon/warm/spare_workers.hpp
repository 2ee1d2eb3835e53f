#pragma once

#include "base/os/process.hpp"
#include "daemon/resources/resource_manager.hpp"

namespace harrier::daemon {

/// Has a worker ready, with its connections open, for a job that follows another at a distant server. It is started
/// when the earlier job's steps end, and dismissed before a server would close those connections.
class SpareWorkers final : public ResourceManager {
 public:
  /// `settings` must outlive it.
  SpareWorkers(Loop loop, const Settings* settings) : loop_(std::move(loop)), settings_(*settings) {}

  /// Hands the descriptors of a new worker to the runner's spare one. Nothing if it has none that fits.
  std::optional<Process> take(const link::Assignment& assignment, const std::vector<int>& descriptors);

  Task<> run() override;
  /// For a runner that will take another job.
  void want_after(const link::Assignment& assignment, const std::string& results_url);
  void end_steps(const JobPlace& job) override;
  Task<> end_job(JobPlace job, bool lost) override;

 private:
  struct Wish {
    std::string ca_pem;
    std::string url;
  };

  struct Spare {
    Process process;
    Fd channel;
    std::string ca_pem;
    StringMap environment;
    SteadyClock::time_point started_at;
  };

  Loop loop_;
  const Settings& settings_;
  /// Both by the runner's folder.
  std::map<fs::path, Wish> wishes_;
  std::map<fs::path, Spare> spares_;
  Notifier started_;
};

}  // namespace harrier::daemon
