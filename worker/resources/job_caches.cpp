#include <sys/stat.h>

#include "base/os/host.hpp"
#include "executors/linux/sandbox/ownership.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {
namespace {

/// A cache has numbered copies, and a job has the first that no other has. So jobs that run one after the other always
/// find the same one, and those that run at once never write to one folder, which Bazel does not allow.
class CacheResource final : public JobResource {
 public:
  Task<> provide(JobState* job, StepLog* log) override {
    if (job->assignment.caches.empty()) co_return;
    Task<> taking = run_blocking([this, job](const std::stop_token&) {
      for (const link::CacheFolder& cache : job->assignment.caches)
        copies_.push_back(take_copy(cache, job->folders.work));
    });
    co_await std::move(taking);
    for (const Copy& copy : copies_) {
      const fs::path inside = copy.cache->container_path.empty() ? copy.folder : copy.cache->container_path;
      job->container_mounts.push_back({copy.folder, inside});
      for (const std::string& variable : copy.cache->variables) {
        job->runner_environment[variable] = copy.folder;
        job->container_variables[variable] = inside;
      }
      job->own_folders.push_back(copy.folder);
      log->write(fmt::format("Cache '{}': {}", copy.cache->path.filename().string(), copy.folder.string()));
    }
  }

  Task<> take_back(JobState*, StepLog* log) override {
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

  static Copy take_copy(const link::CacheFolder& cache, const fs::path& work_folder) {
    const FileAccess own_rights;
    make_directories(cache.path);
    Copy copy{&cache};
    for (int number = 1; !copy.lock; ++number) {
      copy.folder = cache.path / std::to_string(number);
      copy.lock = try_lock_file(copy.folder.string() + ".lock");
    }
    make_directories(copy.folder, 0700);
    struct stat work{};
    struct stat own{};
    if (::stat(work_folder.c_str(), &work) == 0 && ::stat(copy.folder.c_str(), &own) == 0 && own.st_uid != work.st_uid)
      executors::give_tree(copy.folder.c_str(), work.st_uid, work.st_gid);
    return copy;
  }

  std::vector<Copy> copies_;
};

}  // namespace

std::unique_ptr<JobResource> make_cache_resource() {
  return std::make_unique<CacheResource>();
}

}  // namespace harrier::worker
