#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/os/process.hpp"

namespace harrier::hub {

bool has_git();

/// Runs git with this process's environment, less whatever in it names a repository, plus `environment`.
class Git {
 public:
  explicit Git(StringMap environment = {}, fs::path directory = {});
  /// For the bare repository, or .git folder, `git_folder`.
  static Git in(const fs::path& git_folder);

  /// A copy that has one more setting, as with `git -c`, but out of sight of `ps`.
  Git with_setting(const std::string& name, const std::string& value) const;
  Git with_variable(const std::string& name, const std::string& value) const;

  template <typename... Words>
  ProcessSpec command(Words... words) const {
    return command_of({std::string(std::move(words))...});
  }
  template <typename... Words>
  Task<CommandOutput> attempt(Words... words) const {
    return run_command(command(std::move(words)...));
  }
  /// The output without its last newline. Throws Error, with git's own words, if git fails.
  template <typename... Words>
  Task<std::string> run(Words... words) const {
    return output_of(command(std::move(words)...));
  }

 private:
  ProcessSpec command_of(std::vector<std::string> arguments) const;
  static Task<std::string> output_of(ProcessSpec spec);

  StringMap environment_;
  fs::path directory_;
};

/// A bare repository that has refs of its own, and borrows its objects.
struct GitView {
  /// The branch that HEAD names, as a full ref.
  std::string head = "refs/heads/main";
  /// Object ids by full ref.
  StringMap refs;
  /// Folders such as `.git/objects`.
  std::vector<std::string> object_folders;
  /// The content of a shallow clone's `shallow` file.
  std::string shallow;
};

/// Makes the repository without starting git. Throws UsageError if a ref or an id is malformed.
void write_git_view(const fs::path& git_folder, const GitView& view);
/// Makes an empty bare repository, unless there is one, even if another process is doing the same.
void ensure_bare_repository(const fs::path& git_folder);

/// Commits the index that `git` is set up with, as a child of `parent` if that is not empty; no ref moves.
/// `git_with_history` must also see the parent.
Task<std::string> commit_index(Git git, Git git_with_history, std::string parent, std::string message);

bool is_object_id(std::string_view text);
/// Whether git would take it as the name of a branch or tag, and not as an option or a revision expression.
bool is_ref_name(std::string_view text);
/// "owner/repo", in GitHub's alphabet.
bool is_repository_name(std::string_view text);

}  // namespace harrier::hub
