#include "worker/resources/job_tools.hpp"

#include <algorithm>
#include "base/os/descriptors.hpp"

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
  const bool is_there = as_copy ? is_file(stamp) && read_attribute(stamp) == state : fs::is_symlink(own);
  if (is_there && is_folder(own) && fs::is_symlink(marker) && fs::read_symlink(marker) == shared_marker) return;
  for (const fs::path& folder : {own.parent_path().parent_path(), own.parent_path()}) make_own_folder(folder);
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

/// Not with std::filesystem, which on Windows ends at paths of 260 characters.
void copy_plain_files(const fs::path& source, const fs::path& target, const std::stop_token& stop) {
  make_directories(target);
  std::string piece(256 << 10, '\0');
  for (const fs::path& entry : list_folder(source)) {
    if (stop.stop_requested()) throw Error("the job was cancelled");
    if (is_folder(entry) && !is_link(entry)) copy_plain_files(entry, target / entry.filename(), stop);
    if (!is_file(entry)) continue;
    const Fd from = open_for_reading(entry);
    const Fd to = open_for_writing(target / entry.filename());
    while (const std::size_t size = read_some(from.get(), piece)) write_all(to.get(), {piece.data(), size});
  }
}

/// Where a job's user may make no link: the same with copies alone. One whose tool is gone is removed.
void copy_tools(const fs::path& shared, const fs::path& own, const std::vector<fs::path>& tools,
                const std::stop_token& stop) {
  const auto beside = [](const fs::path& tool, const char* extension) { return fs::path(tool.string() + extension); };
  const auto state_of = [&](const fs::path& tool) {
    std::error_code gone;
    return std::to_string(fs::last_write_time(beside(shared / tool, ".complete"), gone).time_since_epoch().count());
  };
  for (const fs::path& tool : finished_tools(own)) {
    const std::string stamp = read_attribute(beside(own / tool, ".copied"));
    if (stamp.empty() || (stamp == state_of(tool) && is_folder(own / tool))) continue;
    for (const char* extension : {".complete", ".copied", ""}) remove_tree(beside(own / tool, extension));
  }
  for (const fs::path& tool : tools) {
    if (is_file(beside(own / tool, ".complete")) || !is_folder(shared / tool)) continue;
    remove_tree(own / tool);
    copy_plain_files(shared / tool, own / tool, stop);
    write_file(beside(own / tool, ".copied"), state_of(tool));
    write_file(beside(own / tool, ".complete"), "");
  }
}

/// As offer_tool(), with a link where a copy cannot be made. Returns what a job should know of that, or nothing.
std::string offer_tool_somehow(const fs::path& shared, const fs::path& own, bool as_copy, const std::stop_token& stop) {
  try {
    offer_tool(shared, own, as_copy, stop);
    return {};
  } catch (const fs::filesystem_error& failure) {
    if (!as_copy) throw;
    offer_tool(shared, own, false, stop);
    return fmt::format("Steps cannot write into {}, since {} cannot be copied: {}.", shared.string(),
                       failure.path1().string(), failure.code().message());
  }
}

/// The overlay lies on the operator's own path, which scripts such as `pip` have in their first line.
class ToolResource final : public JobResource {
 public:
  ToolResource(const JobInputs* job, JobEnvironment* environment, link::Supervisor* supervisor)
      : job_(*job), environment_(*environment), supervisor_(*supervisor) {}

  Task<> provide(StepLog* log) override {
    const fs::path& named = job_.assignment.settings.shared_tool_cache;
    if (named.empty()) co_return;
    const fs::path shared = absolute_path(named);
    const std::vector<fs::path> tools = finished_tools(shared);
    if (!platform().has_linux_kernel) {
      Task<> copying =
          run_blocking([&](const std::stop_token& stop) { copy_tools(shared, job_.folders.tools, tools, stop); });
      co_await std::move(copying);
      co_return;
    }
    if (tools.empty()) co_return;
    bool is_covered = false;
    const auto count_present = [&] {
      return std::ranges::count_if(tools, [&](const fs::path& tool) { return !list_folder(shared / tool).empty(); });
    };
    try {
      const auto present = count_present();
      has_asked_ = true;
      std::string options = co_await supervisor_.overlay_tool_cache();
      if (count_present() < present) throw Error("an overlay would hide what is mounted in there");
      is_covered = true;
      environment_.set_tool_overlay(std::move(options));
    } catch (const Error& error) {
      log->write(
          fmt::format("This runner has its own copy of the tools in {}, since {}.", shared.string(), error.what()));
    }
    if (!is_covered) co_await supervisor_.remove_overlay();
    std::vector<std::string> notes;
    Task<> offering = run_blocking([&](const std::stop_token& stop) {
      for (const fs::path& tool : tools)
        notes.push_back(offer_tool_somehow(shared / tool, job_.folders.tools / tool, !is_covered, stop));
    });
    co_await std::move(offering);
    for (const std::string& note : notes) {
      if (!note.empty()) log->write(note);
    }
  }

  Task<> take_back(StepLog*) override {
    if (has_asked_) co_await supervisor_.remove_overlay();
  }

 private:
  const JobInputs& job_;
  JobEnvironment& environment_;
  link::Supervisor& supervisor_;
  bool has_asked_ = false;
};

}  // namespace

std::unique_ptr<JobResource> make_tool_resource(const JobInputs* job, JobEnvironment* environment,
                                                link::Supervisor* supervisor) {
  return std::make_unique<ToolResource>(job, environment, supervisor);
}

}  // namespace harrier::worker
