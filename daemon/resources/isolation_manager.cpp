#include "daemon/site.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// Clears the cgroups and temporary folders that workers could not.
class IsolationSteward final : public Steward {
 public:
  explicit IsolationSteward(Site* site) : records_(site->state().job_remains()) {}

  Task<> run() override {
    for (;;) {
      co_await executors::clear_abandoned_remains(records_, "", Duration());
      co_await sleep_for(5min);
    }
  }

  void prepare_job(const JobPlace& job, protocol::Assignment& assignment) const override {
    executors::Confinement limits = job.pool.confinement;
    limits.records_folder = records_;
    assignment.confinement = limits.encode();
  }

  Task<> end_job(JobPlace job, bool lost) override {
    if (lost) co_await executors::clear_abandoned_remains(records_, job.folder.path(), 10s);
  }

 private:
  fs::path records_;
};

}  // namespace

std::unique_ptr<Steward> make_isolation_steward(Site* site) {
  return std::make_unique<IsolationSteward>(site);
}

}  // namespace harrier::daemon
