#include "worker/resources/job_caches.hpp"

namespace harrier::worker {
namespace {

class CacheResource final : public JobResource {
 public:
  CacheResource(const JobInputs* job, JobEnvironment* environment, link::Supervisor* supervisor)
      : job_(*job), environment_(*environment), supervisor_(*supervisor) {}

  Task<> provide(StepLog* log) override {
    if (job_.assignment.caches.empty()) co_return;
    const std::vector<fs::path> folders = co_await supervisor_.take_caches();
    for (std::size_t at = 0; at < folders.size(); ++at) {
      const link::CacheFolder& cache = job_.assignment.caches.at(at);
      const fs::path inside = cache.container_path.empty() ? folders[at] : cache.container_path;
      environment_.add_cache(folders[at], inside);
      for (const std::string& variable : cache.variables) environment_.set_path_variable(variable, folders[at], inside);
      log->write(fmt::format("Cache '{}': {}", cache.path.filename().string(), folders[at].string()));
    }
  }

  Task<> take_back(StepLog* log) override {
    if (!job_.assignment.caches.empty()) co_await supervisor_.return_caches(remarks_to(log));
  }

 private:
  const JobInputs& job_;
  JobEnvironment& environment_;
  link::Supervisor& supervisor_;
};

}  // namespace

std::unique_ptr<JobResource> make_cache_resource(const JobInputs* job, JobEnvironment* environment,
                                                 link::Supervisor* supervisor) {
  return std::make_unique<CacheResource>(job, environment, supervisor);
}

}  // namespace harrier::worker
