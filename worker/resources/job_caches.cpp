#include "worker/resources/job_caches.hpp"

namespace harrier::worker {
namespace {

/// A cache has numbered copies, and a job has the first that no other has. So jobs that run one after the other always
/// find the same one, and those that run at once never write to one folder, which Bazel does not allow.
class CacheResource final : public JobResource {
 public:
  CacheResource(const JobInputs* job, JobEnvironment* environment, executors::Sandbox* sandbox)
      : job_(*job), environment_(*environment), sandbox_(*sandbox) {}

  Task<> provide(StepLog* log) override {
    if (job_.assignment.caches.empty()) co_return;
    Task<> taking = run_blocking([this](const std::stop_token&) {
      for (const link::CacheFolder& cache : job_.assignment.caches) copies_.push_back(take_copy(cache));
    });
    co_await std::move(taking);
    for (const Copy& copy : copies_) {
      const fs::path inside = copy.cache->container_path.empty() ? copy.folder : copy.cache->container_path;
      environment_.add_cache(copy.folder, inside);
      for (const std::string& variable : copy.cache->variables)
        environment_.set_path_variable(variable, copy.folder, inside);
      log->write(fmt::format("Cache '{}': {}", copy.cache->path.filename().string(), copy.folder.string()));
    }
  }

  Task<> take_back(StepLog* log) override {
    for (const Copy& copy : copies_) {
      if (copy.cache->limit == 0) continue;
      std::uint64_t size = 0;
      Task<> measuring = run_blocking([&](const std::stop_token& stop) {
        const FileAccess own_rights;
        size = disk_usage(copy.folder, stop);
        if (size > copy.cache->limit) remove_tree(copy.folder);
      });
      co_await std::move(measuring);
      if (size <= copy.cache->limit) continue;
      log->write(fmt::format("The cache '{}' has grown to {}, past its limit of {}, and was emptied.",
                             copy.cache->path.filename().string(), format_size(size), format_size(copy.cache->limit)));
    }
    copies_.clear();
  }

 private:
  struct Copy {
    const link::CacheFolder* cache;
    fs::path folder;
    Fd lock;
  };

  Copy take_copy(const link::CacheFolder& cache) const {
    const FileAccess own_rights;
    make_directories(cache.path);
    Copy copy{&cache};
    for (int number = 1; !copy.lock; ++number) {
      copy.folder = cache.path / std::to_string(number);
      copy.lock = try_lock_file(copy.folder.string() + ".lock");
    }
    make_directories(copy.folder, 0700);
    const std::optional<FileOwner> job_user = owner_of(job_.folders.work);
    const std::optional<FileOwner> last_user = owner_of(copy.folder);
    if (job_user && last_user && last_user->user != job_user->user) sandbox_.give_files(copy.folder, *job_user);
    return copy;
  }

  const JobInputs& job_;
  JobEnvironment& environment_;
  executors::Sandbox& sandbox_;
  std::vector<Copy> copies_;
};

}  // namespace

std::unique_ptr<JobResource> make_cache_resource(const JobInputs* job, JobEnvironment* environment,
                                                 executors::Sandbox* sandbox) {
  return std::make_unique<CacheResource>(job, environment, sandbox);
}

}  // namespace harrier::worker
