#include "executors/linux/sandbox/cleanup_record.hpp"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <set>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/async_fd.hpp"
#include "base/text/json.hpp"
#include "executors/host.hpp"
#include "executors/linux/sandbox/own_cgroups.hpp"

namespace harrier::executors {
namespace {

using namespace std::chrono_literals;

constexpr int record_version = 1;

/// Those that exist, with the ones that the job made below them, the deepest first.
std::vector<fs::path> with_descendants(const std::vector<fs::path>& cgroups) {
  std::vector<fs::path> found;
  for (const fs::path& cgroup : cgroups) {
    if (!is_folder(cgroup)) continue;
    // A folder's link count is two and the number of its subfolders.
    std::error_code ignored;
    if (fs::hard_link_count(cgroup, ignored) != 2) {
      for (fs::path& below : with_descendants(list_folder(cgroup))) found.push_back(std::move(below));
    }
    found.push_back(cgroup);
  }
  return found;
}

void write_where_present(const std::vector<fs::path>& cgroups, std::string_view file, std::string_view value) {
  for (const fs::path& cgroup : cgroups) {
    try {
      if (is_file(cgroup / file)) write_control(cgroup / file, value);
    } catch (const Error& error) {
      log_debug("{}", error.what());
    }
  }
}

/// Returns a process that was still there, or 0.
pid_t kill_all(const std::vector<fs::path>& cgroups) {
  if (processes_in(cgroups).empty()) return 0;
  write_where_present(cgroups, "cgroup.kill", "1");
  // Before Linux 5.14, and in v1, freezing keeps them from forking faster than they are killed.
  write_where_present(cgroups, "cgroup.freeze", "1");
  write_where_present(cgroups, "freezer.state", "FROZEN");
  const std::vector<pid_t> pids = processes_in(cgroups);
  for (const pid_t pid : pids) ::kill(pid, SIGKILL);
  write_where_present(with_descendants(cgroups), "freezer.state", "THAWED");
  return pids.empty() ? 0 : pids.back();
}

bool remove_cgroups(const std::vector<fs::path>& cgroups) {
  bool all_gone = true;
  for (const fs::path& cgroup : with_descendants(cgroups)) {
    if (::rmdir(cgroup.c_str()) == 0 || errno == ENOENT) continue;
    if (errno != EBUSY) throw_errno("remove the cgroup " + cgroup.string());
    all_gone = false;
  }
  return all_gone;
}

Task<> end_cgroups(std::vector<fs::path> cgroups) {
  const Loop loop = co_await current_loop;
  for (Duration pause = 1ms; !remove_cgroups(cgroups); pause = std::min<Duration>(pause * 2, 200ms)) {
    const pid_t pid = kill_all(cgroups);
    if (Fd pidfd(pid == 0 ? -1 : static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))); pidfd) {
      AsyncFd process(loop, std::move(pidfd));
      co_await process.readable();
    } else {
      // The kernel lets go of a dead process a moment after it stops listing it.
      co_await sleep_for(pause);
    }
  }
}

std::vector<fs::path> jobs_paths(const Json& record, std::string_view name) {
  std::vector<fs::path> paths;
  for (const fs::path path : json_strings(record, name)) {
    if (path.is_absolute() && path.filename().string().starts_with(job_name_prefix)) paths.push_back(path);
  }
  return paths;
}

Task<> clear_if_abandoned(fs::path record, std::string lost_owner, Duration patience) {
  const Fd lock(::open(record.c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock) co_return;
  const bool has_worker = ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0;
  if (has_worker && lost_owner.empty()) co_return;
  const Json json = try_parse_json(read_all(lock.get(), record.string())).value_or(Json());
  if (json_integer(json, "version") > record_version) co_return;
  CleanupRecord leftovers{.owner = json_string(json, "owner"),
                          .cgroups = jobs_paths(json, "cgroups"),
                          .folders = jobs_paths(json, "folders"),
                          .spared = json_bool(json, "spared")};
  // A dying worker may lose its line to the daemon before its lock.
  const bool is_lost = !lost_owner.empty() && leftovers.owner == lost_owner && !leftovers.spared;
  if (has_worker && !is_lost) co_return;
  Task<bool> clearing = clean_up_job(record, std::move(leftovers), is_lost ? patience : Duration());
  const bool cleared = co_await std::move(clearing);
  if (!cleared && is_lost) log_warning("processes of a lost job cannot be killed; see {}", record.string());
}

}  // namespace

std::string make_job_name() {
  return std::string(job_name_prefix) + make_uuid().substr(0, 13);
}

Fd write_cleanup_record(const fs::path& record, const CleanupRecord& leftovers) {
  const Json json{{"version", record_version},
                  {"owner", leftovers.owner},
                  {"cgroups", std::vector<std::string>(leftovers.cgroups.begin(), leftovers.cgroups.end())},
                  {"folders", std::vector<std::string>(leftovers.folders.begin(), leftovers.folders.end())},
                  {"spared", leftovers.spared}};
  make_directories(record.parent_path(), 0700);
  // It is locked before it has the name that others look for.
  const fs::path draft = record.string() + ".new";
  Fd lock = try_lock_file(draft);
  try {
    write_all(lock.get(), dump_json(json));
    if (::rename(draft.c_str(), record.c_str()) != 0) throw_errno("write " + record.string());
  } catch (const Error&) {
    ::unlink(draft.c_str());
    throw;
  }
  return lock;
}

std::vector<pid_t> processes_in(const std::vector<fs::path>& cgroups) {
  std::set<pid_t> pids;
  for (const fs::path& cgroup : with_descendants(cgroups)) {
    for (const std::string& line : split_list(read_attribute(cgroup / "cgroup.procs"), "\n")) {
      // One from another PID namespace is listed as 0.
      if (const std::int64_t pid = parse_integer(line).value_or(0); pid > 0) pids.insert(static_cast<pid_t>(pid));
    }
  }
  return {pids.begin(), pids.end()};
}

Task<bool> end_processes_in(std::vector<fs::path> cgroups, Duration patience) {
  if (remove_cgroups(cgroups)) co_return true;
  kill_all(cgroups);
  Task<bool> ending = with_timeout(end_cgroups(cgroups), std::max<Duration>(patience, 50ms));
  const bool ended = co_await std::move(ending);
  co_return ended;
}

Task<bool> clean_up_job(fs::path record, CleanupRecord leftovers, Duration patience) {
  if (leftovers.spared && !processes_in(leftovers.cgroups).empty()) co_return false;
  const bool ended = co_await end_processes_in(leftovers.cgroups, patience);
  const auto remove_files = [&](const std::stop_token&) {
    for (const fs::path& folder : leftovers.folders) remove_tree(folder);
    if (ended && !record.empty()) remove_tree(record);
  };
  Task<> removing = run_blocking(remove_files);
  co_await std::move(removing);
  co_return ended;
}

Task<> clean_up_abandoned_jobs(fs::path records, std::string lost_owner, Duration patience) {
  const std::vector<fs::path> entries = list_folder(records);
  for (const fs::path& record : entries) {
    // A draft is left by a worker that was killed as it wrote it.
    std::error_code gone;
    if (record.extension() == ".new" && fs::last_write_time(record, gone) < fs::file_time_type::clock::now() - 1min)
      fs::remove(record, gone);
    if (record.extension() != ".json") continue;
    try {
      co_await clear_if_abandoned(record, lost_owner, patience);
    } catch (const Error& error) {
      log_warning("{}", error.what());
    }
  }
}

}  // namespace harrier::executors
