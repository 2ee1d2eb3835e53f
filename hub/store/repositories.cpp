#include "hub/store/repositories.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/text/encoding.hpp"
#include "hub/store/git.hpp"

namespace harrier::hub {
namespace {

constexpr std::chrono::minutes fetch_shelf_life{5};
constexpr std::chrono::minutes fetch_limit{20};
/// Where a single fetched commit is kept.
constexpr std::string_view fetched_ref = "refs/fetched";

std::string short_hash(std::string_view text) {
  return hex_encode(sha256(text)).substr(0, 32);
}

void check_name(const std::string& name) {
  if (!is_repository_name(name)) throw Error("'{}' is not a repository's name, such as actions/checkout", name);
}

/// Names ignore case on GitHub.
std::optional<fs::path> child_folder(const fs::path& parent, std::string_view name) {
  if (is_folder(parent / name)) return parent / name;
  std::error_code ignored;
  for (const fs::path& child : fs::directory_iterator(parent, ignored)) {
    if (iequals(child.filename().string(), name) && is_folder(child)) return child;
  }
  return std::nullopt;
}

std::optional<fs::path> git_folder_of(const fs::path& folder) {
  if (is_folder(folder / ".git") || is_file(folder / ".git")) return folder / ".git";
  if (is_file(folder / "HEAD") && is_folder(folder / "objects")) return folder;
  return std::nullopt;
}

/// Empty if there is no such commit.
Task<std::string> commit_named(fs::path git_folder, std::string ref) {
  const Git git = Git::in(git_folder);
  // A clone has most branches only as its origin's.
  const std::vector<std::string> names{ref, "refs/remotes/origin/" + ref};
  for (const std::string& name : names) {
    Task<CommandOutput> parsing = git.attempt("rev-parse", "--verify", "--quiet", name + "^{commit}");
    const CommandOutput output = co_await std::move(parsing);
    if (output.exit_code == 0) co_return std::string(trim(output.out));
  }
  co_return std::string();
}

Task<> commit_folder(fs::path folder, fs::path git_folder) {
  // The date is fixed so that the same files are always the same commit, which runners have then already fetched.
  const Git git = Git(StringMap{{"GIT_DIR", git_folder.string()},
                                {"GIT_WORK_TREE", folder.string()},
                                {"GIT_AUTHOR_DATE", "2000-01-01T00:00:00Z"},
                                {"GIT_COMMITTER_DATE", "2000-01-01T00:00:00Z"}},
                      folder)
                      .with_setting("core.autocrlf", "false")
                      .with_setting("core.fsmonitor", "false")
                      .with_setting("core.bigFileThreshold", "1")
                      .with_setting("core.compression", "1");
  // The hub's own lock is held, so git's can only be what a killed process left.
  fs::remove(git_folder / "index.lock");
  Task<std::string> adding = git.run("add", "--all", "--force");
  co_await std::move(adding);
  Task<std::string> committing = commit_index(git, git, std::string(), "The folder's files");
  const std::string sha = co_await std::move(committing);
  write_file_atomically(git_folder / "packed-refs", sha + " refs/heads/main\n", 0644, Durability::process_crash);
}

Task<> fetch_into(fs::path git_folder, std::string url, std::string ref) {
  const Git git = Git::in(git_folder)
                      .with_setting("http.lowSpeedLimit", "1")
                      .with_setting("http.lowSpeedTime", "60")
                      .with_setting("gc.auto", "0");
  fs::remove(git_folder / "shallow.lock");
  if (ref.empty()) {
    Task<std::string> listing = git.run("ls-remote", "--symref", "--", url, "HEAD");
    const std::string head = co_await std::move(listing);
    Task<std::string> fetching =
        git.run("fetch", "--quiet", "--prune", "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*");
    co_await std::move(fetching);
    if (head.starts_with("ref: ")) {
      write_file_atomically(git_folder / "HEAD", head.substr(0, head.find('\t')) + '\n', 0644,
                            Durability::process_crash);
    }
  } else {
    Task<std::string> fetching =
        git.run("fetch", "--quiet", "--no-tags", "--depth=1", "--", url, fmt::format("+{}:{}", ref, fetched_ref));
    co_await std::move(fetching);
  }
  write_file(git_folder / "fetched", printable_url(url) + '\n');
}

Task<> update_in_time(fs::path git_folder, Task<> update) {
  make_directories(git_folder.parent_path(), 0700);
  ensure_bare_repository(git_folder);
  Task<Fd> locking = lock_file(git_folder / "harrier.lock");
  const Fd lock = co_await std::move(locking);
  const bool in_time = co_await with_timeout(std::move(update), fetch_limit);
  if (!in_time) throw Error("git took longer than {}", format_duration(fetch_limit));
}

}  // namespace

fs::path Repositories::pushed_folder(const std::string& name) const {
  check_name(name);
  fs::path git_folder = storage_.folder() / "pushed" / short_hash(to_lower(name));
  make_directories(git_folder.parent_path(), 0700);
  ensure_bare_repository(git_folder);
  return git_folder;
}

std::optional<fs::path> Repositories::find_local(const std::string& name) const {
  if (options_.actions_folder.empty()) return std::nullopt;
  const auto [owner, repository] = *split_once(name, "/");
  const std::optional<fs::path> owner_folder = child_folder(fs::absolute(options_.actions_folder), owner);
  return owner_folder ? child_folder(*owner_folder, repository) : std::nullopt;
}

Task<> Repositories::keep_up(fs::path git_folder, Duration shelf_life, Task<> update) {
  const SteadyClock::time_point asked = SteadyClock::now();
  Upkeep& upkeep = upkeep_[git_folder];
  const Mutex::Turn turn = co_await upkeep.turn.lock();
  if (upkeep.fresh_at && *upkeep.fresh_at + shelf_life >= asked) co_return;
  Task<> updating = update_in_time(git_folder, std::move(update));
  co_await std::move(updating);
  upkeep.fresh_at = SteadyClock::now();
}

Task<fs::path> Repositories::commit_plain_folder(fs::path folder) {
  fs::path git_folder = storage_.folder() / "folders" / short_hash(folder.string());
  Task<> committing = keep_up(git_folder, Duration::zero(), commit_folder(folder, git_folder));
  co_await std::move(committing);
  co_return git_folder;
}

Task<fs::path> Repositories::fetch(std::string name, std::string ref) {
  const std::string url = join_url(options_.actions_url, name);
  fs::path git_folder = storage_.folder() / "fetched" / short_hash(to_lower(url) + '@' + ref);
  const bool have_copy = is_file(git_folder / "fetched");
  if (have_copy && is_object_id(ref)) co_return git_folder;
  try {
    Task<> fetching = keep_up(git_folder, fetch_shelf_life, fetch_into(git_folder, url, ref));
    co_await std::move(fetching);
  } catch (const Error& failure) {
    if (!have_copy) {
      throw Error(
          "it could not be fetched from {} ({}). Check the name, or to work offline put it in DIR/{} and give "
          "--actions DIR",
          printable_url(url), replace_all(failure.what(), "\n", " "), name);
    }
    log_warning("using the copy of {} that was fetched earlier: {}", name, failure.what());
    upkeep_[git_folder].fresh_at = SteadyClock::now();
  }
  co_return git_folder;
}

Task<fs::path> Repositories::find(std::shared_ptr<Run> run, std::string name) {
  check_name(name);
  if (run && iequals(name, run->repository)) {
    if (!run->git_folder) throw Error("the run came with no commit, because git is not installed where it was started");
    co_return run->git_folder->path();
  }
  const std::optional<fs::path> folder = find_local(name);
  if (const std::optional<fs::path> git_folder = folder ? git_folder_of(*folder) : std::nullopt) co_return *git_folder;
  Task<fs::path> finding = folder ? commit_plain_folder(*folder) : fetch(name, std::string());
  co_return co_await std::move(finding);
}

Task<Commit> Repositories::resolve(std::shared_ptr<Run> run, std::string name, std::string ref) {
  check_name(name);
  if (!is_ref_name(ref)) throw Error("'{}' is not the name of a branch, a tag or a commit", ref);
  Commit commit;
  if (run && run->git_folder && iequals(name, run->repository)) {
    commit.git_folder = run->git_folder->path();
    commit.sha = co_await commit_named(commit.git_folder, ref);
    if (!commit.sha.empty()) co_return commit;
  }
  const std::optional<fs::path> folder = find_local(name);
  const std::optional<fs::path> git_folder = folder ? git_folder_of(*folder) : std::nullopt;
  std::string wanted = ref;
  if (git_folder) {
    commit.git_folder = *git_folder;
  } else if (folder) {
    commit.git_folder = co_await commit_plain_folder(*folder);
    wanted = "HEAD";
  } else {
    commit.git_folder = co_await fetch(name, ref);
    wanted = fetched_ref;
  }
  commit.sha = co_await commit_named(commit.git_folder, wanted);
  if (commit.sha.empty()) {
    throw Error("{} has no branch, tag or commit '{}'; fetch it there, or name another",
                folder.value_or(commit.git_folder).string(), ref);
  }
  co_return commit;
}

}  // namespace harrier::hub
