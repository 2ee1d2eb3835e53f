#include "hub/store/git.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/host.hpp"
#include "hub/store/storage.hpp"

namespace harrier::hub {

bool has_git() {
  return find_program("git", environment_variable("PATH")).has_value();
}

Git::Git(StringMap environment, fs::path directory)
    : environment_(current_environment()), directory_(std::move(directory)) {
  // Set when Harrier is started by a git hook.
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
                           "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX"}) {
    environment_.erase(name);
  }
  environment.insert({{"LC_ALL", "C"}, {"GIT_TERMINAL_PROMPT", "0"}, {"GIT_OPTIONAL_LOCKS", "0"}});
  for (auto& [name, value] : environment) environment_[name] = std::move(value);
}

Git Git::in(const fs::path& git_folder) {
  return Git(StringMap{{"GIT_DIR", git_folder.string()}});
}

Git Git::with_variable(const std::string& name, const std::string& value) const {
  Git changed = *this;
  changed.environment_[name] = value;
  return changed;
}

Git Git::with_setting(const std::string& name, const std::string& value) const {
  const std::int64_t count = parse_integer(value_or_empty(environment_, "GIT_CONFIG_COUNT")).value_or(0);
  Git changed = with_variable("GIT_CONFIG_COUNT", std::to_string(count + 1));
  changed.environment_[fmt::format("GIT_CONFIG_KEY_{}", count)] = name;
  changed.environment_[fmt::format("GIT_CONFIG_VALUE_{}", count)] = value;
  return changed;
}

ProcessSpec Git::command_of(std::vector<std::string> arguments) const {
  if (!has_git()) throw Error("git is not on PATH; install it to use actions and to check repositories out");
  arguments.insert(arguments.begin(), "git");
  return {.program = "git",
          .arguments = std::move(arguments),
          .environment = environment_,
          .directory = directory_,
          .new_session = true};
}

Task<std::string> Git::output_of(ProcessSpec spec) {
  const std::string verb = spec.arguments.at(1);
  CommandOutput output = co_await run_command(std::move(spec));
  if (output.exit_code != 0) throw Error("git {} failed: {}", verb, trim(output.err));
  if (output.out.ends_with('\n')) output.out.pop_back();
  co_return std::move(output.out);
}

void write_git_view(const fs::path& git_folder, const GitView& view) {
  std::string refs;
  for (const auto& [name, id] : view.refs) {
    if (!name.starts_with("refs/") || !is_ref_name(name) || !is_object_id(id)) {
      throw UsageError("'{}' at '{}' is not a valid git ref", name, id);
    }
    refs += fmt::format("{} {}\n", id, name);
  }
  if (!is_ref_name(view.head)) throw UsageError("'{}' is not a valid git ref", view.head);
  const bool is_sha256 = !view.refs.empty() && view.refs.begin()->second.size() == 64;
  make_directories(git_folder / "objects/info");
  make_directories(git_folder / "refs");
  write_file(git_folder / "HEAD", fmt::format("ref: {}\n", view.head));
  write_file(git_folder / "config", fmt::format("[core]\nbare = true\nrepositoryformatversion = {}\n",
                                                is_sha256 ? "1\n[extensions]\nobjectformat = sha256" : "0"));
  if (!refs.empty()) write_file(git_folder / "packed-refs", refs);
  if (!view.object_folders.empty())
    write_file(git_folder / "objects/info/alternates", join(view.object_folders, "\n") + '\n');
  if (!view.shallow.empty()) write_file(git_folder / "shallow", view.shallow);
}

void ensure_bare_repository(const fs::path& git_folder) {
  if (is_folder(git_folder)) return;
  const TemporaryPath draft(git_folder.parent_path() / make_uuid());
  write_git_view(draft.path(), {});
  std::error_code lost_the_race;
  fs::rename(draft.path(), git_folder, lost_the_race);
}

Task<std::string> commit_index(Git git, Git git_with_history, std::string parent, std::string message) {
  Task<std::string> writing = git.run("write-tree", "--missing-ok");
  const std::string tree = co_await std::move(writing);
  for (const std::string_view role : {"AUTHOR", "COMMITTER"}) {
    git_with_history = git_with_history.with_variable(fmt::format("GIT_{}_NAME", role), "Harrier")
                           .with_variable(fmt::format("GIT_{}_EMAIL", role), "harrier@localhost");
  }
  Task<std::string> committing =
      parent.empty() ? git_with_history.run("commit-tree", "--no-gpg-sign", "-m", message, tree)
                     : git_with_history.run("commit-tree", "--no-gpg-sign", "-m", message, "-p", parent, tree);
  co_return co_await std::move(committing);
}

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_ref_name(std::string_view text) {
  const auto is_banned = [](char c) {
    return static_cast<unsigned char>(c) <= ' ' || contains("~^:?*[\\\x7F", {&c, 1});
  };
  return !text.empty() && !text.starts_with('-') && !contains(text, "..") && !contains(text, "@{") &&
         std::ranges::none_of(text, is_banned);
}

bool is_repository_name(std::string_view text) {
  const auto is_part = [](std::string_view part) {
    return !part.empty() && part.size() <= 100 && part != "." && part != ".." &&
           to_lower(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string::npos;
  };
  const std::vector<std::string_view> parts = split(text, '/');
  return parts.size() == 2 && std::ranges::all_of(parts, is_part);
}

}  // namespace harrier::hub
