#include "daemon/embedded_daemon.hpp"

#include <algorithm>
#include <list>

#include "base/log.hpp"
#include "daemon/runner_host.hpp"
#include "daemon/runners/runner_admin.hpp"

namespace harrier::daemon {
namespace {

/// How long a job waits for a runner whose last job is over for the hub, before it gets another.
constexpr Duration clean_up_patience = std::chrono::seconds(5);

config::Config for_local_use(config::Config config) {
  config.github = {};
  config.servers.clear();
  config.work_disk.clear();
  config.jobs.user.clear();
  // Someone is waiting, and can see for themselves what a full disk does.
  config.disks.min_free = 0;
  const auto drop_what_needs_root = [](config::Pool& pool) {
    pool.grants.groups.clear();
    if (is_root() || (pool.confinement.mounts.empty() && !pool.confinement.pin_cpus)) return;
    log_warning("without root, jobs get no mounts and are not kept to CPUs");
    pool.confinement.mounts.clear();
    pool.confinement.pin_cpus = false;
  };
  drop_what_needs_root(config.default_pool);
  std::ranges::for_each(config.pools, drop_what_needs_root);
  return config;
}

/// A folder that one run has to itself. The next run reuses it, so that paths, and the caches that key on them, hold.
struct Slot {
  fs::path path;
  Fd lock;
};

Slot claim_slot(const fs::path& local) {
  make_directories(local, 0700);
  for (int number = 1;; ++number) {
    const fs::path path = local / std::to_string(number);
    make_directories(path);
    if (Fd lock = try_lock_file(path / "lock")) return {path, std::move(lock)};
  }
}

/// A run starts with empty workspaces, but keeps the tools that earlier ones installed.
void clear_work_folder(const fs::path& folder) {
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    if (entry.path().filename() != "_tool") remove_tree(entry.path());
  }
}

}  // namespace

class EmbeddedDaemon::State {
 public:
  State(const Loop& loop, EmbeddedOptions options)
      : host_(loop, options.state_dir, for_local_use(std::move(options.config)),
              options.is_self_test ? Settings::Values::read_for_self_test : Settings::Values::read),
        slot_(claim_slot(host_.state.path() / "local")),
        admin_(&host_.state, &host_.settings, &host_.connections, options.url, {.value = options.token},
               options.ca_pem),
        tasks_(loop) {}

  Task<> run() { return tasks_.run(provide()); }
  bool on_demand() const { return host_.settings.config().pools.empty(); }

  void set_queue(std::vector<RunnerDemand> queued_jobs, std::set<std::string> busy_runners) {
    queue_ = std::move(queued_jobs);
    busy_runners_ = std::move(busy_runners);
    queue_set_at_ = SteadyClock::now();
    changed_.notify_all();
  }

  Event pools_registered;

 private:
  struct Member {
    config::Pool kind;
    std::unique_ptr<Runner> runner;
  };

  Task<> provide() {
    co_await host_.configure(host_.settings.config());
    host_.intake.ignore_drains();
    tasks_.spawn(host_.run());
    for (const config::Pool& pool : host_.settings.config().pools) {
      for (int number = 1; number <= pool.runners; ++number)
        co_await add(pool, fmt::format("{}-{}", pool.name, number));
    }
    pools_registered.set();
    for (;;) {
      const std::optional<config::Pool> kind = on_demand() ? missing_kind() : std::nullopt;
      if (kind) {
        co_await add(*kind, fmt::format("local-{}", members_.size() + 1));
      } else if (!queue_.empty()) {
        co_await changed_.wait_for(clean_up_patience);
      } else {
        co_await changed_.wait();
      }
    }
  }

  /// The labels of the first queued job that no free runner is left for.
  std::optional<config::Pool> missing_kind() const {
    std::vector<const Member*> free;
    for (const Member& member : members_) {
      const RunnerStatus status = member.runner->status();
      const bool is_stuck = status.job && elapsed_since(queue_set_at_) >= clean_up_patience;
      if (!is_stuck && !busy_runners_.contains(status.name)) free.push_back(&member);
    }
    for (const RunnerDemand& job : queue_) {
      const auto takes_it = [&](const Member& member) { return member.kind.takes(job.labels, job.group); };
      const auto match =
          std::find_if(free.begin(), free.end(), [&](const Member* member) { return takes_it(*member); });
      if (match != free.end()) {
        free.erase(match);
      } else if (std::cmp_less(std::count_if(members_.begin(), members_.end(), takes_it), max_runners_on_demand)) {
        return config::Pool{.labels = job.labels, .runner_group = job.group};
      }
    }
    return std::nullopt;
  }

  /// One key serves every local runner and run: making one takes longer than a short workflow.
  Task<RsaKey> shared_key() {
    const fs::path file = slot_.path.parent_path() / "key.pem";
    try {
      if (!key_ && is_file(file)) key_ = RsaKey::from_private_pem(read_file(file));
    } catch (const Error& error) {
      log_warning("{}: {}; making a new one", file.string(), error.what());
    }
    if (!key_) {
      key_ = co_await generate_key();
      write_file_atomically(file, key_->private_pem(), 0600, Durability::process_crash);
    }
    co_return *key_;
  }

  Task<> add(config::Pool kind, std::string name) {
    const StateFolder slot(slot_.path);
    RunnerOptions options{
        .jobs = {.folder = slot.runner(name), .work_folder = slot.work_folder(name), .embedded = true},
        .cancel_job_on_stop = true};
    Task<> clearing = run_blocking([&options](const std::stop_token&) {
      remove_tree(options.jobs.folder.path());
      clear_work_folder(options.jobs.work_folder);
    });
    co_await std::move(clearing);
    RsaKey key = co_await shared_key();
    WantedRunner wanted{.request = {.name = name,
                                    .labels = kind.all_labels(),
                                    .default_labels = kind.default_labels,
                                    .group = kind.runner_group,
                                    .replace = true},
                        .pool = kind.name};
    Task<StoredRunner> registering = admin_.register_runner(std::move(wanted), std::move(key));
    StoredRunner stored = co_await std::move(registering);
    members_.push_back({std::move(kind), host_.runner_maker()(std::move(stored), std::move(options))});
    tasks_.spawn(members_.back().runner->run());
  }

  RunnerHost host_;
  Slot slot_;
  RunnerAdmin admin_;
  std::optional<RsaKey> key_;
  std::vector<RunnerDemand> queue_;
  std::set<std::string> busy_runners_;
  SteadyClock::time_point queue_set_at_;
  std::list<Member> members_;
  Notifier changed_;
  TaskGroup tasks_;
};

EmbeddedDaemon::EmbeddedDaemon(const Loop& loop, EmbeddedOptions options)
    : state_(std::make_unique<State>(loop, std::move(options))) {}

EmbeddedDaemon::~EmbeddedDaemon() = default;

Task<> EmbeddedDaemon::run() {
  return state_->run();
}

Task<> EmbeddedDaemon::wait_for_pools() {
  return state_->pools_registered.wait();
}

bool EmbeddedDaemon::makes_runners_on_demand() const {
  return state_->on_demand();
}

void EmbeddedDaemon::set_queue(std::vector<RunnerDemand> queued_jobs, std::set<std::string> busy_runners) {
  state_->set_queue(std::move(queued_jobs), std::move(busy_runners));
}

}  // namespace harrier::daemon
