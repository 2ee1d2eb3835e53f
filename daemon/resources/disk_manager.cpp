#include <algorithm>

#include "base/log.hpp"
#include "daemon/resources/resource_manager.hpp"
#include "daemon/state/discard.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

/// Removes the least recently used of the files in the subfolders until the rest fit. Blocks.
void trim_store(const fs::path& store, std::uint64_t limit, const std::set<fs::path>& in_use) {
  std::multimap<fs::file_time_type, std::pair<fs::path, std::uint64_t>, std::greater<>> newest_first;
  std::error_code gone;
  for (const fs::path& folder : list_folder(store)) {
    for (const fs::path& file : list_folder(folder))
      newest_first.emplace(fs::last_write_time(file, gone), std::pair(file, disk_usage(file, {})));
  }
  std::uint64_t total = 0;
  for (const auto& [time, file] : newest_first) {
    if ((total += file.second) > limit && !in_use.contains(file.first)) remove_tree(file.first);
  }
}

/// Keeps workspaces, the action store and logs within their limits, and the disk above its floor.
class DiskManager final : public ResourceManager {
 public:
  DiskManager(const StateFolder* state, const Settings* settings, OnCapacityChange on_change)
      : state_(*state), settings_(*settings), on_change_(std::move(on_change)) {}

  Task<> run() override {
    // The jobs of an earlier daemon are adopted first.
    co_await yield_now();
    std::vector<fs::path> parents = list_folder(state_.work_folders());
    parents.push_back(state_.work_folders());
    std::ranges::copy(named_caches(), std::back_inserter(parents));
    for (const fs::path& parent : parents) co_await finish_discarding(parent);
    for (;;) {
      try {
        co_await tidy();
      } catch (const Error& error) {
        log_warning("{}", error.what());
      }
      if (std::exchange(was_low_, is_low()) != was_low_) on_change_();
      co_await with_timeout(settings_.changed.wait(), was_low_ ? 2s : 15s);
    }
  }

  Capacity capacity_for(const config::Pool&) const override {
    if (!is_low()) return {};
    return {0,
            fmt::format("the disk of {} has less than {} free (disk.min_free); make room there", state_.path().string(),
                        format_size(limits().min_free)),
            Capacity::Cause::fault};
  }

  void begin_job(const JobPlace& job) override { busy_[job.work_folder] = state_.job_logs(job.runner_name); }

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override {
    assignment.log_copy_limit = limits().logs / 4;
    for (const config::NamedCache& cache : job.pool.caches) {
      assignment.caches.push_back({state_.named_caches(job.pool.name) / cache.name,
                                   cache.container_path,
                                   {"HARRIER_CACHE_" + to_upper(replace_all(cache.name, "-", "_"))},
                                   cache.limit});
      if (!cache.variable.empty()) assignment.caches.back().variables.push_back(cache.variable);
    }
  }

  Task<> end_job(JobPlace job, bool lost) override {
    // Its scripts hold the job's secrets, and no worker has removed them.
    if (lost) co_await discard_folder(job.work_folder / "_temp");
    busy_.erase(job.work_folder);
    has_grown_ = true;
    const std::uint64_t limit = limits().workspace;
    std::uint64_t size = 0;
    if (limit != 0) {
      Task<> measuring = run_blocking([&](const std::stop_token& stop) { size = disk_usage(job.work_folder, stop); });
      co_await std::move(measuring);
    }
    if (size > limit) {
      log_info("{}: its work folder has {}, past disk.workspace_limit, and is emptied", job.runner_name,
               format_size(size));
      co_await discard_folder(job.work_folder);
    }
    if (!is_low()) co_return;
    co_await tidy();
    was_low_ = is_low();
    on_change_();
  }

 private:
  const config::DiskLimits& limits() const { return settings_.config().disks; }
  bool is_low() const { return free_space(state_.path()).value_or(limits().min_free) < limits().min_free; }

  std::vector<fs::path> named_caches() const {
    std::vector<fs::path> caches;
    for (const fs::path& pool : list_folder(state_.named_caches()))
      std::ranges::copy(list_folder(pool), std::back_inserter(caches));
    return caches;
  }

  Task<> trim_stores(std::uint64_t logs, std::uint64_t actions) const {
    std::set<fs::path> in_use;
    for (const auto& [work_folder, folder] : busy_) {
      if (const std::vector<fs::path> files = list_folder(folder); !files.empty()) in_use.insert(files.back());
    }
    return run_blocking([this, logs, actions, in_use](const std::stop_token&) {
      trim_store(state_.job_logs(), logs, in_use);
      trim_store(state_.action_store(), actions, {});
    });
  }

  /// Below the floor, what costs least to get back goes first.
  Task<> tidy() {
    const Mutex::Turn turn = co_await tidying_.lock();
    const auto or_none = [](std::uint64_t limit) { return limit == 0 ? ~std::uint64_t{0} : limit; };
    if (std::exchange(has_grown_, false)) co_await trim_stores(or_none(limits().logs), or_none(limits().actions));
    const std::vector<fs::path> work_folders = list_folder(state_.work_folders());
    for (const fs::path& folder : work_folders) {
      // Another process may run a just-in-time runner there.
      if (!is_low() || busy_.contains(folder) || folder.filename().string().starts_with("jit-")) continue;
      if (is_file(RunnerFolder(state_.path() / "runners" / folder.filename()).job_record_file())) continue;
      log_info("the disk is low: emptying {}", folder.string());
      co_await discard_folder(folder);
    }
    if (is_low()) co_await trim_stores(0, 0);
    std::vector<fs::path> copies;
    for (const fs::path& cache : named_caches())
      std::ranges::copy_if(list_folder(cache), std::back_inserter(copies), is_folder);
    for (const fs::path& copy : copies) {
      const Fd lock = is_low() ? try_lock_file(copy.string() + ".lock") : Fd();
      if (!lock) continue;
      log_info("the disk is low: emptying {}", copy.string());
      co_await discard_folder(copy);
    }
  }

  const StateFolder& state_;
  const Settings& settings_;
  OnCapacityChange on_change_;
  /// The work folder of each runner that has a job, and the folder of its logs.
  std::map<fs::path, fs::path> busy_;
  bool has_grown_ = true;
  bool was_low_ = is_low();
  Mutex tidying_;
};

}  // namespace

std::unique_ptr<ResourceManager> make_disk_manager(const StateFolder* state, const Settings* settings,
                                                   OnCapacityChange on_change) {
  return std::make_unique<DiskManager>(state, settings, std::move(on_change));
}

}  // namespace harrier::daemon
