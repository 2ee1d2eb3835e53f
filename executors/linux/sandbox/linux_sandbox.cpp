// A sandbox of a cgroup, a device filter, and mount, IPC and network namespaces.
#include <fmt/format.h>
#include <unistd.h>

#include <span>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/descriptors.hpp"
#include "executors/host.hpp"
#include "executors/linux/process/keepers.hpp"
#include "executors/linux/sandbox/build_cgroup.hpp"
#include "executors/linux/sandbox/cleanup_record.hpp"
#include "executors/linux/sandbox/job_network.hpp"
#include "executors/linux/sandbox/ownership.hpp"
#include "executors/linux/sandbox/pam_services.hpp"
#include "executors/linux/sandbox/pool_mounts.hpp"
#include "executors/linux/sandbox/socket_cover.hpp"
#include "executors/linux/sandbox/systemd_slice.hpp"
#include "executors/linux/sandbox/writable_view.hpp"
#include "executors/sandbox.hpp"

namespace harrier::executors {
namespace {

constexpr Duration kill_patience = std::chrono::seconds(10);

void require_root() {
  if (!is_root()) throw Error("the runner is not root");
}

/// A user of a directory service has no line yet.
std::string passwd_with_home(const std::string& passwd, const User& user, const fs::path& home) {
  std::string changed = fmt::format("{}:x:{}:{}::{}:/bin/sh\n", user.name, user.uid, user.gid, home.string());
  std::string others;
  for (const std::string& line : split_list(passwd, "\n")) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() == 7 && fields[0] == user.name) {
      changed = fmt::format("{}:{}:{}\n", fmt::join(std::span(fields).first(5), ":"), home.string(), fields[6]);
    } else {
      others += line + '\n';
    }
  }
  return others + changed;
}

class LinuxSandbox final : public Sandbox {
 public:
  LinuxSandbox(Loop loop, SandboxOptions options)
      : loop_(std::move(loop)), options_(std::move(options)), view_(name_, options_.private_folder) {}

  std::vector<Fd> open_view() override {
    try {
      if (is_root()) return view_.enter();
    } catch (const Error& error) {
      log_debug("{}", error.what());
    }
    return {};
  }

  fs::path show_at_common_path(const Fd& work_folder) override {
    require_root();
    fs::path place = common_work_folder();
    if (place.empty()) throw Error("/home/runner and /home/harrier are both in use");
    make_directories(place);
    view_.cover(place, path_through(work_folder));
    return place;
  }

  void show_home(const fs::path& home) override {
    if (home.string().find_first_of(":\n") != std::string::npos) throw Error("its path has a colon");
    show_text("/etc/passwd", "passwd", passwd_with_home(read_file("/etc/passwd"), options_.user.value(), home));
  }

  void create(ProcessRules rules) override {
    cgroup_.emplace(find_own_cgroups(), name_);
    cleanup_ = {.owner = options_.private_folder,
                .cgroups = cgroup_->possible_folders(),
                .folders = view_.possible_folders(),
                .spared = rules.spare_unless_tracked_as.has_value()};
    record_lock_ = write_cleanup_record(record_file(), cleanup_);
    try {
      cgroup_->create();
      membership_.cgroup = &cgroup_->files();
    } catch (const Error& error) {
      cgroup_failure_ = is_root() ? error.what() : "the runner is not root";
      cgroup_.reset();
    }
    HostOptions host{.user = options_.user,
                     .spare_unless_tracked_as = std::move(rules.spare_unless_tracked_as),
                     .membership = &membership_,
                     .helper_folder = options_.private_folder};
    host.oom_score = rules.oom_score.value_or(host.oom_score);
    keepers_ = std::make_unique<Keepers>(loop_, std::move(host));
  }

  void start(const StepCommand& command, StepStreams streams) override {
    if (!runs_steps()) throw Error("a step can start only between the job's set-up and its end");
    if (socket_cover_) socket_cover_->renew();
    const auto launch = [&] { keepers_->start(command, std::move(streams)); };
    network_ ? network_->inside(launch) : launch();
  }

  std::vector<std::string> name_orphans() override {
    return runs_steps() ? keepers_->name_orphans() : std::vector<std::string>();
  }

  std::vector<std::string> name_survivors() override {
    return runs_steps() ? keepers_->name_survivors() : std::vector<std::string>();
  }

  Task<bool> end_processes() override {
    has_ended_ = true;
    bool all_ended = cleanup_.spared;
    if (!all_ended) all_ended = co_await end_processes_in(cleanup_.cgroups, kill_patience);
    if (keepers_) co_await with_timeout(keepers_->wait_for_all(), all_ended ? kill_patience : Duration(1));
    co_return all_ended;
  }

  Task<> destroy() override {
    has_ended_ = true;
    view_.leave();
    network_.reset();
    if (builds_) co_await builds_->remove();
    builds_.reset();
    if (!record_lock_) co_return;
    const fs::path record = record_file();
    co_await clean_up_job(record, cleanup_, Duration());
    record_lock_.close();
  }

  void limit_memory(std::uint64_t bytes) override { cgroup().limit_memory(bytes); }

  void limit_cpus(double cpus) override { cgroup().limit_cpus(cpus); }

  void limit_processes(int count) override { cgroup().limit_processes(count); }

  void pin_to(const devices::CpuShare& share) override { cgroup().pin_to(share.cpus, share.memory_nodes); }

  void keep_logins_inside() override {
    if (!is_root() || !cgroup_ || !host_runs_systemd()) return;
    for (const auto& [file, text] : pam_services_without_logind("/etc/pam.d"))
      show_text(file, "pam-" + file.filename().string(), text);
  }

  Task<std::string> limit_builds(Confinement limits) override {
    require_root();
    return builds_.emplace(options_.private_folder).create(std::move(limits));
  }

  LimitHits limit_hits() const override {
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
    return filtered.deny(numbers);
  }

  std::vector<container::PrivateFolder> make_private_folders(const std::vector<fs::path>& needed,
                                                             const std::vector<fs::path>& shared) override {
    require_root();
    std::vector<fs::path> kept = needed;
    for (const fs::path& path : shared) create_shared_entry(kept.emplace_back(path));
    return view_.make_private(kept);
  }

  Fd open_mount_source(const fs::path& source) override {
    require_root();
    return reach_safely(source, std::nullopt);
  }

  void mount(const Fd& source, const fs::path& path, bool read_only) override {
    const fs::file_type type = is_folder(path_through(source)) ? fs::file_type::directory : fs::file_type::regular;
    view_.cover(path_through(reach_safely(path, type)), path_through(source));
    if (read_only) make_read_only(reach_safely(path, std::nullopt), path);
  }

  void cover_socket(const fs::path& path, Fd replacement) override {
    require_root();
    if (socket_cover_) throw Error("{} is covered already", path.string());
    socket_cover_.emplace(loop_, &view_, path, std::move(replacement),
                          options_.user ? options_.user->uid : ::geteuid());
  }

  Task<> keep_socket_covered() override { return socket_cover_.value().keep(); }

  Task<> make_private_network() override {
    require_root();
    return network_.emplace().connect();
  }

  Fd listen_inside(const Endpoint& endpoint) override {
    if (!network_) throw Error("the job has no network of its own");
    Fd socket;
    network_->inside([&] { socket = listen_on(endpoint); });
    return socket;
  }

  Task<> overlay_tool_cache(fs::path folder, fs::path layers_folder) override {
    require_root();
    if (is_within(options_.work_folder, folder)) throw Error("its work folder lies in there");
    Task<> preparing = run_blocking([&](const std::stop_token& stop) {
      // A lost job's.
      remove_tree(changes_folder());
      tools_.emplace(folder, layers_folder, stop);
    });
    co_await std::move(preparing);
    view_.overlay(folder, tools_.value().mount_options(changes_folder() / "host"));
    overlaid_ = folder;
  }

  std::string container_overlay() const override {
    return tools_.value().mount_options(changes_folder() / "container");
  }

  Task<> remove_overlay() override {
    if (!tools_) co_return;
    Task<> removing = run_blocking([this](const std::stop_token&) {
      if (!overlaid_.empty()) view_.uncover(std::exchange(overlaid_, {}));
      remove_tree(changes_folder());
      tools_.reset();
    });
    co_await std::move(removing);
  }

 private:
  bool runs_steps() const { return keepers_ && !has_ended_; }
  fs::path record_file() const { return options_.records_folder / (name_ + ".json"); }
  fs::path changes_folder() const { return options_.private_folder / "tool-changes"; }

  /// The job finds the text in the file. It is kept under `name` in the runner's folder.
  void show_text(const fs::path& file, const std::string& name, const std::string& text) const {
    const fs::path copy = options_.private_folder / name;
    if (read_file_if_present(copy) != text) write_file_atomically(copy, text, 0644, Durability::process_crash);
    view_.cover(file, copy);
  }

  JobCgroup& cgroup() {
    if (!cgroup_) throw Error(cgroup_failure_);
    return *cgroup_;
  }

  Loop loop_;
  SandboxOptions options_;
  std::string name_ = make_job_name();
  JobMembership membership_;
  std::unique_ptr<Keepers> keepers_;
  bool has_ended_ = false;
  std::optional<JobCgroup> cgroup_;
  /// Why there is none.
  std::string cgroup_failure_;
  std::optional<BuildCgroup> builds_;
  JobView view_;
  std::optional<SocketCover> socket_cover_;
  std::optional<JobNetwork> network_;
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

fs::path common_work_folder() {
  // The first is GitHub's. Whatever a user of that name has there must stay in sight.
  for (const fs::path home : {"/home/runner", "/home/harrier"}) {
    fs::path existing = home / "work";
    while (!is_folder(existing)) existing = existing.parent_path();
    if (is_roots_alone(existing) && list_folder(home / "work").empty()) return home / "work";
  }
  return {};
}

bool give_tree(const fs::path& folder, UserId user, GroupId group) {
  return chown_tree(folder.c_str(), user, group);
}

bool give_tree(const fs::path& folder, UserId user, GroupId group, const std::vector<fs::path>& in_use) {
  return chown_tree(folder.c_str(), user, group, {in_use.begin(), in_use.end()});
}

}  // namespace harrier::executors
