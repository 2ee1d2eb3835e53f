#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "daemon/resources/disk_floor.hpp"
#include "daemon/resources/resource_manager.hpp"
#include "daemon/state/discard.hpp"
#include "daemon/state/file_store.hpp"

namespace harrier::daemon {
namespace {

using namespace std::chrono_literals;

std::uint64_t or_endless(std::uint64_t limit) {
  return limit == 0 ? std::numeric_limits<std::uint64_t>::max() : limit;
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
    std::string reason = shortage(state_.path());
    if (reason.empty()) reason = shortage(state_.work_folders());
    if (reason.empty() && is_making_room_) return {0, "the daemon is making room on a disk"};
    return reason.empty() ? Capacity() : Capacity{0, reason, Capacity::Cause::fault};
  }

  void begin_job(const JobPlace& job) override { busy_[job.work_folder] = job; }

  void prepare_job(const JobPlace& job, link::Assignment& assignment) const override {
    assignment.log_copy_limit = limits().logs / 4;
    // A server's name can be given to another URL.
    const std::string url = to_lower(settings_.config().server_of(job.pool).url);
    const std::string server =
        job.pool.server.empty() ? "" : job.pool.server + '-' + hex_encode(sha256(url)).substr(0, 8);
    for (const config::NamedCache& cache : job.pool.caches) {
      assignment.caches.push_back({state_.named_caches(job.pool.name, server) / cache.name,
                                   cache.container_path,
                                   {"HARRIER_CACHE_" + to_upper(replace_all(cache.name, "-", "_"))},
                                   cache.limit,
                                   cache.goes_whole});
      if (!cache.variable.empty()) assignment.caches.back().variables.push_back(cache.variable);
    }
  }

  Task<> end_job(JobPlace job, bool lost) override {
    remove_planted_link(job.work_folder);
    // Its scripts hold the job's secrets, and no worker has removed them.
    if (lost) co_await discard_folder(job.work_folder / "_temp");
    busy_.erase(job.work_folder);
    emptied_.erase(job.work_folder);
    has_grown_ = true;
    if (log_bytes_) *log_bytes_ += disk_usage(job.log_copy, {});
    may_have_drafts_ = may_have_drafts_ || lost;
    remove_drafts();
    const std::uint64_t limit = limits().workspace;
    std::uint64_t size = 0;
    if (limit != 0) {
      Task<> measuring =
          run_blocking([&](const std::stop_token& stop) { size = disk_usage(job.work_folder / ".", stop); });
      co_await std::move(measuring);
    }
    if (size > limit) {
      log_info("{}: its work folder has {}, past disk.workspace_limit, and is emptied", job.runner_name,
               format_size(size));
      co_await empty_work_folder(job.work_folder);
    }
    if (!is_low() && !is_low(job.work_folder)) co_return;
    co_await tidy();
    was_low_ = is_low();
    on_change_();
  }

 private:
  const config::DiskLimits& limits() const { return settings_.config().disks; }
  std::string shortage(const fs::path& path) const { return find_shortage(path, limits().min_free); }
  bool is_low(const fs::path& path) const { return !shortage(path).empty(); }
  bool is_low() const { return is_low(state_.path()) || is_low(state_.work_folders()); }

  std::vector<fs::path> named_caches() const {
    std::vector<fs::path> caches;
    for (const fs::path& pool : list_folder(state_.named_caches()))
      std::ranges::copy(list_folder(pool), std::back_inserter(caches));
    return caches;
  }

  Task<> trim_logs(std::uint64_t limit) {
    std::set<fs::path> in_use;
    for (const auto& [work_folder, job] : busy_) in_use.insert(job.log_copy);
    std::uint64_t left = 0;
    log_bytes_ = 0;
    Task<> trimming =
        run_blocking([&](const std::stop_token& stop) { left = trim_store(state_.job_logs(), limit, in_use, stop); });
    co_await std::move(trimming);
    log_bytes_ = log_bytes_.value_or(0) + left;
  }

  static Task<> trim(const fs::path& store, std::uint64_t limit) {
    return run_blocking([store, limit](const std::stop_token& stop) { trim_store(store, limit, {}, stop); });
  }

  void remove_drafts() {
    // A worker of the first release does not lock its drafts.
    if (std::ranges::any_of(busy_, [](const auto& entry) { return entry.second.is_adopted; })) return;
    if (std::exchange(may_have_drafts_, false)) state_.remove_drafts();
  }

  /// Below the floor, what costs least to get back goes first.
  Task<> tidy() {
    const Mutex::Turn turn = co_await tidying_.lock();
    remove_drafts();
    if (limits().logs != 0 && (!log_bytes_ || *log_bytes_ > limits().logs)) co_await trim_logs(limits().logs);
    if (std::exchange(has_grown_, false)) co_await trim(state_.action_store(), or_endless(limits().actions));
    for (const fs::path& pool : list_folder(state_.warm_copies())) {
      for (const fs::path& store : list_folder(pool)) {
        if (is_low(store)) co_await trim(store, 0);
      }
    }
    const std::vector<fs::path> work_folders = list_folder(state_.work_folders());
    for (const fs::path& folder : work_folders) {
      // Another process may run a just-in-time runner there.
      if (!is_low(folder) || emptied_.contains(folder) || list_folder(folder).empty() || busy_.contains(folder) ||
          folder.filename().string().starts_with("jit-"))
        continue;
      if (is_file(RunnerFolder(state_.path() / "runners" / folder.filename()).job_record_file())) continue;
      log_info("the disk is low: emptying {}", folder.string());
      // A link or a mount is emptied where it is, and there may be room again long before that is done.
      is_making_room_ = true;
      on_change_();
      co_await empty_work_folder(folder);
      is_making_room_ = false;
      emptied_.insert(folder);
      on_change_();
    }
    if (is_low(state_.job_logs())) co_await trim_logs(0);
    if (is_low(state_.action_store())) co_await trim(state_.action_store(), 0);
    std::vector<fs::path> copies;
    for (const fs::path& cache : named_caches())
      std::ranges::copy_if(list_folder(cache), std::back_inserter(copies), is_folder);
    for (const fs::path& copy : copies) {
      const Fd lock = is_low(copy) ? try_lock_file(copy.string() + ".lock") : Fd();
      if (!lock) continue;
      log_info("the disk is low: emptying {}", copy.string());
      co_await discard_folder(copy);
    }
  }

  const StateFolder& state_;
  const Settings& settings_;
  OnCapacityChange on_change_;
  /// The running jobs, by their work folders.
  std::map<fs::path, JobPlace> busy_;
  /// What the copies of logs take at most. Absent until they have been counted.
  std::optional<std::uint64_t> log_bytes_;
  /// Since their last job. What is left in them cannot be removed.
  std::set<fs::path> emptied_;
  bool may_have_drafts_ = true;
  bool has_grown_ = true;
  bool is_making_room_ = false;
  bool was_low_ = is_low();
  Mutex tidying_;
};

}  // namespace

std::unique_ptr<ResourceManager> make_disk_manager(const StateFolder* state, const Settings* settings,
                                                   OnCapacityChange on_change) {
  return std::make_unique<DiskManager>(state, settings, std::move(on_change));
}

}  // namespace harrier::daemon
