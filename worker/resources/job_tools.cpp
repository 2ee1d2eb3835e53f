#include "executors/linux/sandbox/writable_view.hpp"
#include "worker/resources/job_isolation.hpp"

namespace harrier::worker {
namespace {

/// A tool is TOOL/VERSION/ARCH, and is finished when TOOL/VERSION/ARCH.complete exists.
std::vector<fs::path> finished_tools(const fs::path& cache) {
  std::vector<fs::path> tools;
  for (const fs::path& tool : list_folder(cache)) {
    for (const fs::path& version : list_folder(tool)) {
      for (const fs::path& marker : list_folder(version)) {
        if (marker.extension() == ".complete") tools.push_back((version / marker.stem()).lexically_relative(cache));
      }
    }
  }
  return tools;
}

void copy_writable(const fs::path& source, const fs::path& target, const std::stop_token& stop) {
  make_directories(target);
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    if (stop.stop_requested()) throw Error("the job was cancelled");
    const fs::path copy = target / entry.path().filename();
    if (entry.is_symlink()) {
      fs::copy_symlink(entry, copy);
    } else if (entry.is_directory()) {
      copy_writable(entry, copy, stop);
    } else if (entry.is_regular_file()) {
      fs::copy_file(entry, copy);
      fs::permissions(copy, fs::perms::owner_write, fs::perm_options::add);
    }
  }
}

/// Makes one of the operator's tools appear in the runner's own cache, where jobs install others beside it.
void offer_tool(const fs::path& shared, const fs::path& own, bool as_copy, const std::stop_token& stop) {
  const fs::path marker = own.string() + ".complete";
  const fs::path shared_marker = shared.string() + ".complete";
  const fs::path stamp = own.string() + ".copied";
  // One that a job has installed stays.
  if (fs::is_regular_file(fs::symlink_status(marker)) || !is_folder(shared)) return;
  const std::string state = std::to_string(fs::last_write_time(shared_marker).time_since_epoch().count());
  const bool is_there = as_copy ? read_plain_file_if_present(stamp) == state : fs::is_symlink(own);
  if (is_there && is_folder(own) && fs::is_symlink(marker) && fs::read_symlink(marker) == shared_marker) return;
  make_directories(own.parent_path());
  for (const fs::path& old : {marker, stamp, own}) remove_tree(old);
  if (as_copy) {
    copy_writable(shared, own, stop);
    write_file(stamp, state);
  } else {
    fs::create_symlink(shared, own);
  }
  // A link, so that a tool which the operator removes stops counting as finished.
  fs::create_symlink(shared_marker, marker);
}

/// The overlay lies on the operator's own path, which scripts such as `pip` have in their first line.
class ToolResource final : public JobResource {
 public:
  explicit ToolResource(JobIsolation* isolation) : isolation_(*isolation) {}

  Task<> provide(JobState* job, StepLog* log) override {
    const fs::path& named = job->assignment.settings.shared_tool_cache;
    if (named.empty()) co_return;
    shared_ = fs::absolute(named);
    const std::vector<fs::path> tools = finished_tools(shared_);
    if (tools.empty()) co_return;
    try {
      co_await cover_with_overlay(job);
    } catch (const Error& error) {
      log->write(
          fmt::format("This runner has its own copy of the tools in {}, since {}.", shared_.string(), error.what()));
    }
    Task<> offering = run_blocking([&](const std::stop_token& stop) {
      for (const fs::path& tool : tools) offer_tool(shared_ / tool, job->folders.tools / tool, !is_covered_, stop);
    });
    co_await std::move(offering);
  }

  Task<> take_back(JobState* job, StepLog*) override {
    if (!view_) co_return;
    Task<> removing = run_blocking([this, job](const std::stop_token&) {
      const FileAccess own_rights;
      if (is_covered_) isolation_.view().uncover(shared_);
      remove_tree(changes_folder(*job));
      view_.reset();
    });
    co_await std::move(removing);
  }

 private:
  static fs::path changes_folder(const JobState& job) { return job.assignment.spool_folder / "tool-changes"; }

  Task<> cover_with_overlay(JobState* job) {
    if (!is_root()) throw Error("the runner is not root");
    if (is_within(job->folders.work, shared_)) throw Error("its work folder lies in there");
    Task<> preparing = run_blocking([this, job](const std::stop_token& stop) {
      const FileAccess own_rights;
      // A lost job's.
      remove_tree(changes_folder(*job));
      view_.emplace(shared_, job->assignment.tool_layers, stop);
    });
    co_await std::move(preparing);
    const FileAccess own_rights;
    isolation_.view().overlay(shared_, view_.value().mount_options(changes_folder(*job) / "host"));
    is_covered_ = true;
    job->tool_overlay = view_.value().mount_options(changes_folder(*job) / "container");
  }

  JobIsolation& isolation_;
  fs::path shared_;
  std::optional<executors::WritableView> view_;
  bool is_covered_ = false;
};

}  // namespace

std::unique_ptr<JobResource> make_tool_resource(JobIsolation* isolation) {
  return std::make_unique<ToolResource>(isolation);
}

}  // namespace harrier::worker
