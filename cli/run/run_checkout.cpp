#include "cli/run/run_checkout.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/log.hpp"

namespace harrier::cli {
namespace {

using hub::Git;

constexpr std::string_view snapshot_message = "Uncommitted changes";

/// A file-system monitor would start a daemon and write into `.git`.
Git git_in(const fs::path& folder) {
  return Git(StringMap(), folder).with_setting("core.fsmonitor", "false");
}

/// As an entry of a list of paths in git's environment, where a colon would end it.
std::string quoted_path(const fs::path& path) {
  return path.empty() ? "" : '"' + replace_all(replace_all(path.string(), "\\", "\\\\"), "\"", "\\\"") + '"';
}

/// The last two parts of the origin's URL, as on GitHub; else "local/" and the folder's name.
std::string repository_name(std::string_view origin_url, const fs::path& root) {
  std::string_view url = trim(origin_url);
  if (url.ends_with('/')) url.remove_suffix(1);
  if (url.ends_with(".git")) url.remove_suffix(4);
  const std::vector<std::string> parts = split_list(url, "/:");
  if (contains(url, ":") && parts.size() >= 3) {
    std::string name = parts[parts.size() - 2] + '/' + parts.back();
    if (hub::is_repository_name(name)) return name;
  }
  std::string folder = root.filename().string().substr(0, 100);
  std::ranges::replace_if(folder, [](char c) { return !hub::is_repository_name(std::string("a/a") + c); }, '-');
  return "local/" + (folder.empty() ? "repository" : folder);
}

/// Takes in `git status --porcelain=v2 --branch -z`. True if a file differs from HEAD.
bool read_status(std::string_view status, hub::Source& source) {
  bool has_changes = false;
  for (const std::string_view entry : split(status, '\0')) {
    if (has_changes || entry.empty()) continue;
    has_changes = !entry.starts_with("# ");
    const std::string_view value = entry.substr(entry.rfind(' ') + 1);
    if (entry.starts_with("# branch.oid ") && hub::is_object_id(value)) source.sha = value;
    if (entry.starts_with("# branch.head ")) {
      source.view.head = fmt::format("refs/heads/{}", value == "(detached)" ? "detached-head" : value);
    }
  }
  return has_changes;
}

/// Git cannot have both `a` and `a/b`.
bool clashes(const std::string& name, const StringMap& refs) {
  for (auto slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    if (refs.contains(name.substr(0, slash))) return true;
  }
  const auto below = refs.lower_bound(name + '/');
  return below != refs.end() && below->first.starts_with(name + '/');
}

/// Takes in lines of "ID REF SYMREF". The origin's branches count as the repository's, as they do on GitHub.
void read_ref_list(std::string_view list, hub::Source& source) {
  constexpr std::string_view origin = "refs/remotes/origin/";
  StringMap& refs = source.view.refs;
  std::string origin_head;
  for (const std::string_view line : split(list, '\n')) {
    const std::vector<std::string> words = split_list(line, " ");
    if (words.size() < 2) continue;
    if (!words[1].starts_with(origin)) {
      refs[words[1]] = words[0];
    } else if (words.size() == 2) {
      const std::string name = "refs/heads/" + words[1].substr(origin.size());
      if (!clashes(name, refs)) refs.emplace(name, words[0]);
    } else if (words[2].starts_with(origin)) {
      origin_head = words[2].substr(origin.size());
    }
  }
  source.default_branch = source.view.head.substr(std::string_view("refs/heads/").size());
  for (const std::string& candidate : {std::string("master"), std::string("main"), origin_head}) {
    if (refs.contains("refs/heads/" + candidate)) source.default_branch = candidate;
  }
}

}  // namespace

Task<Checkout> Checkout::find() {
  Checkout checkout;
  checkout.root_ = fs::current_path();
  if (!hub::has_git()) co_return checkout;
  Task<CommandOutput> asking = git_in(checkout.root_)
                                   .attempt("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-path",
                                            "index", "--git-path", "objects", "--git-path", "shallow");
  const CommandOutput output = co_await std::move(asking);
  if (contains(output.err, "not a git repository")) co_return checkout;
  const std::vector<std::string_view> lines = split(output.out, '\n');
  if (output.exit_code != 0 || lines.size() != 5)
    throw UsageError("cannot read this git repository: {}", trim(output.err));
  checkout.root_ = lines[0];
  checkout.index_file_ = lines[1];
  checkout.objects_folder_ = lines[2];
  checkout.shallow_file_ = lines[3];
  co_return checkout;
}

Task<hub::Source> Checkout::snapshot(fs::path scratch, fs::path excluded, bool files_are_needed) const {
  hub::Source source;
  source.repository = repository_name("", root_);
  if (!hub::has_git()) co_return source;
  const fs::path own = fs::weakly_canonical(excluded);
  const bool holds_own = is_within(own, root_) && own != root_;
  const std::string exclusion = holds_own ? ":(exclude,literal)" + relative_to(own, root_).generic_string() : ".";
  bool has_changes = true;
  if (!index_file_.empty()) {
    Task<std::string> asking =
        git_in(root_)
            .with_setting("lfs.storage", (scratch / "lfs").string())
            .run("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames",
                 "--untracked-files=normal", "--ignore-submodules=dirty", "-z", "--", ".", exclusion);
    const std::string status = co_await std::move(asking);
    has_changes = read_status(status, source);
    co_await read_refs(&source);
  }
  if (has_changes || source.sha.empty()) {
    co_await commit_working_tree(&source, scratch, exclusion, files_are_needed || !index_file_.empty());
  }
  source.view.refs[source.view.head] = source.sha;
  co_return source;
}

Task<> Checkout::read_refs(hub::Source* source) const {
  const Git git = git_in(root_);
  Task<std::string> listing = git.run("for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads",
                                      "refs/tags", "refs/remotes/origin");
  const std::string refs = co_await std::move(listing);
  read_ref_list(refs, *source);
  Task<CommandOutput> asking = git.attempt("config", "--get", "remote.origin.url");
  const CommandOutput origin = co_await std::move(asking);
  source->repository = repository_name(origin.out, root_);
  source->view.object_folders.push_back(objects_folder_.string());
  source->view.shallow = read_file_if_present(shallow_file_).value_or("");
  if (source->sha.empty()) co_return;
  Task<std::string> reading = git.run("log", "-1", "--no-show-signature", "--format=%B", source->sha);
  const std::string message = co_await std::move(reading);
  source->message = trim_right(message);
}

Task<> Checkout::commit_working_tree(hub::Source* source, fs::path scratch, std::string exclusion,
                                     bool with_files) const {
  hub::write_git_view(scratch, {});
  // The repository's own objects are kept out of git's sight while it adds: it would touch each one that it met again.
  Git git = git_in(root_)
                .with_variable("GIT_INDEX_FILE", (scratch / "index").string())
                .with_setting("core.splitIndex", "false")
                .with_setting("core.hooksPath", std::string(platform().null_device))
                .with_setting("core.safecrlf", "false")
                .with_setting("core.looseCompression", "1")
                .with_setting("lfs.storage", (scratch / "lfs").string());
  if (index_file_.empty()) {
    git = git.with_variable("GIT_DIR", scratch.string()).with_variable("GIT_WORK_TREE", root_.string());
  } else {
    git = git.with_variable("GIT_OBJECT_DIRECTORY", (scratch / "objects").string());
  }
  if (is_file(index_file_)) {
    fs::copy_file(index_file_, scratch / "index");
    // Git takes the index's own time to tell which files it must read again.
    fs::last_write_time(scratch / "index", fs::last_write_time(index_file_));
  }
  const Git git_with_history = git.with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted_path(objects_folder_));
  if (with_files) {
    Task<CommandOutput> adding = git.attempt("add", "--all", "--ignore-errors", "--", ".", exclusion);
    CommandOutput output = co_await std::move(adding);
    if (output.exit_code > 1) {
      // A sparse checkout or a text conversion makes git read objects after all.
      adding = git_with_history.attempt("add", "--all", "--ignore-errors", "--", ".", exclusion);
      output = co_await std::move(adding);
    }
    if (output.exit_code > 1) throw Error("cannot take a snapshot of {}: {}", root_.string(), trim(output.err));
    if (contains(output.err, "error:")) log_warning("jobs will not see every file: {}", trim(output.err));
  }
  if (source->message.empty()) source->message = snapshot_message;
  Task<std::string> committing = hub::commit_index(git, git_with_history, source->sha, source->message);
  source->sha = co_await std::move(committing);
  source->view.object_folders.push_back((scratch / "objects").string());
}

}  // namespace harrier::cli
