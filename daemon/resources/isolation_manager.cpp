#include "daemon/resources/resource_manager.hpp"
#include "executors/host.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// Clears the cgroups and temporary folders that workers could not.
class IsolationManager final : public ResourceManager {
 public:
  explicit IsolationManager(const StateFolder* state) : records_(state->cleanup_records()) {}

  Task<> run() override {
    for (;;) {
      co_await executors::clean_up_abandoned_jobs(records_, "", Duration());
      co_await sleep_for(5min);
    }
  }

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override {
    assignment.confinement = job.pool.confinement;
    assignment.confinement.records_folder = records_;
  }

  Task<> end_job(JobPlace job, bool lost) override {
    if (lost) co_await executors::clean_up_abandoned_jobs(records_, job.folder.path(), 10s);
  }

 private:
  fs::path records_;
};

}  // namespace

std::unique_ptr<ResourceManager> make_isolation_manager(const StateFolder* state) {
  return std::make_unique<IsolationManager>(state);
}

}  // namespace harrier::daemon
