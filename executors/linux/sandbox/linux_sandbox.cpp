// A sandbox of a cgroup, a device filter, and mount and IPC namespaces.
#include "base/error.hpp"
#include "executors/host.hpp"
#include "executors/linux/process/host_executor.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "executors/linux/sandbox/job_view.hpp"
#include "executors/linux/sandbox/ownership.hpp"
#include "executors/linux/sandbox/writable_view.hpp"
#include "executors/sandbox.hpp"

namespace harrier::executors {
namespace {

constexpr Duration kill_patience = std::chrono::seconds(10);

void require_root() {
  if (!is_root()) throw Error("the runner is not root");
}

class LinuxSandbox final : public Sandbox {
 public:
  LinuxSandbox(const Loop& loop, SandboxOptions options) : options_(std::move(options)), view_(name_) {
    HostOptions host{.user = options_.user,
                     .spare_unless_tracked_as = options_.spare_unless_tracked_as,
                     .membership = &membership_,
                     .helper_folder = options_.private_folder};
    host.oom_score = options_.oom_score.value_or(host.oom_score);
    executor_ = make_host_executor(loop, std::move(host));
  }

  Executor& executor() override { return *executor_; }

  void create() override {
    const FileAccess own_rights;
    cgroup_.emplace(find_own_cgroups(), name_);
    cleanup_ = {.owner = options_.private_folder,
                .cgroups = cgroup_->possible_folders(),
                .folders = view_.possible_folders(),
                .spared = options_.spare_unless_tracked_as.has_value()};
    record_lock_ = write_cleanup_record(record_file(), cleanup_);
    try {
      cgroup_->create();
      membership_.cgroup = &cgroup_->files();
    } catch (const Error& error) {
      cgroup_failure_ = is_root() ? error.what() : "the runner is not root";
      cgroup_.reset();
    }
  }

  Task<bool> destroy() override {
    {
      const FileAccess own_rights;
      view_.leave();
    }
    if (!record_lock_) co_return true;
    const fs::path record = record_file();
    const bool cleared = co_await clean_up_job(record, cleanup_, kill_patience);
    record_lock_.close();
    co_return cleared || cleanup_.spared;
  }

  void limit_memory(std::uint64_t bytes) override {
    const FileAccess own_rights;
    cgroup().limit_memory(bytes);
  }

  void limit_cpus(double cpus) override {
    const FileAccess own_rights;
    cgroup().limit_cpus(cpus);
  }

  void limit_processes(int count) override {
    const FileAccess own_rights;
    cgroup().limit_processes(count);
  }

  LimitHits limit_hits() const override {
    const FileAccess own_rights;
    return cgroup_ ? LimitHits{cgroup_->killed_for_memory(), cgroup_->refused_forks()} : LimitHits();
  }

  void allow_devices(const std::vector<devices::Node>& nodes) override {
    for (const devices::Node& node : nodes) {
      if (node.group != 0) membership_.groups.push_back(node.group);
    }
  }

  std::string_view hide_devices(const std::vector<devices::Node>& nodes) override {
    require_root();
    JobCgroup& filtered = cgroup();
    std::vector<DeviceNumber> numbers;
    for (const devices::Node& node : nodes) {
      if (node.type != '-') numbers.push_back({node.major_number, node.minor_number, node.type == 'b'});
    }
    if (numbers.empty()) throw Error("their files are no device nodes");
    const FileAccess own_rights;
    return filtered.deny(numbers);
  }

  std::vector<container::PrivateFolder> make_private_folders(const std::vector<fs::path>& needed) override {
    const FileAccess own_rights;
    if (is_root()) view_.make_private(needed);
    return view_.private_folders();
  }

  void cover_socket(const fs::path& path, const fs::path& replacement) override {
    require_root();
    const FileAccess own_rights;
    view_.cover(path, replacement);
  }

  Task<> overlay_tool_cache(fs::path folder, fs::path layers_folder) override {
    require_root();
    if (is_within(options_.work_folder, folder)) throw Error("its work folder lies in there");
    Task<> preparing = run_blocking([&](const std::stop_token& stop) {
      const FileAccess own_rights;
      // A lost job's.
      remove_tree(changes_folder());
      tools_.emplace(folder, layers_folder, stop);
    });
    co_await std::move(preparing);
    const FileAccess own_rights;
    view_.overlay(folder, tools_.value().mount_options(changes_folder() / "host"));
    overlaid_ = folder;
  }

  std::string container_overlay() const override {
    const FileAccess own_rights;
    return tools_.value().mount_options(changes_folder() / "container");
  }

  Task<> remove_overlay() override {
    if (!tools_) co_return;
    Task<> removing = run_blocking([this](const std::stop_token&) {
      const FileAccess own_rights;
      if (!overlaid_.empty()) view_.uncover(std::exchange(overlaid_, {}));
      remove_tree(changes_folder());
      tools_.reset();
    });
    co_await std::move(removing);
  }

  void give_files(const fs::path& folder, FileOwner owner) const override {
    const FileAccess own_rights;
    give_tree(folder, owner.user, owner.group);
  }

 private:
  fs::path record_file() const { return options_.records_folder / (name_ + ".json"); }
  fs::path changes_folder() const { return options_.private_folder / "tool-changes"; }

  JobCgroup& cgroup() {
    if (!cgroup_) throw Error(cgroup_failure_);
    return *cgroup_;
  }

  SandboxOptions options_;
  std::string name_ = make_job_name();
  JobMembership membership_;
  std::unique_ptr<Executor> executor_;
  std::optional<JobCgroup> cgroup_;
  /// Why there is none.
  std::string cgroup_failure_;
  JobView view_;
  std::optional<WritableView> tools_;
  /// Empty until the overlay is mounted.
  fs::path overlaid_;
  CleanupRecord cleanup_;
  Fd record_lock_;
};

}  // namespace

std::unique_ptr<Sandbox> make_sandbox(const Loop& loop, SandboxOptions options) {
  return std::make_unique<LinuxSandbox>(loop, std::move(options));
}

bool give_tree(const fs::path& folder, UserId user, GroupId group) {
  return chown_tree(folder.c_str(), user, group);
}

}  // namespace harrier::executors
