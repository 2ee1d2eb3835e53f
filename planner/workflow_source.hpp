#pragma once

#include <compare>
#include <filesystem>
#include <optional>
#include <string>

namespace harrier::planner {

/// Where a workflow file lives.
struct WorkflowLocation {
  /// "owner/repo" and a ref; both empty for the repository and commit that the run is for.
  std::string repository;
  std::string ref;
  /// From the repository's root, such as ".github/workflows/ci.yml".
  std::string path;

  /// The path, or "owner/repo/path@ref": its name in messages and in a job's file table.
  std::string name() const;
  auto operator<=>(const WorkflowLocation&) const = default;
};

struct WorkflowFile {
  /// As it was saved.
  std::string bytes;
  /// The commit of a file in another repository, if known.
  std::string sha;
};

/// Where called workflows come from.
class WorkflowSource {
 public:
  virtual ~WorkflowSource() = default;
  /// Nothing if the file is not at hand. May throw Error.
  virtual std::optional<WorkflowFile> read(const WorkflowLocation& location) = 0;
};

/// The run's own repository from one folder, and others, at whatever ref, from ACTIONS_FOLDER/owner/repo.
class FolderWorkflowSource : public WorkflowSource {
 public:
  /// `actions_folder` may be empty.
  FolderWorkflowSource(std::filesystem::path repository_folder, std::filesystem::path actions_folder);
  std::optional<WorkflowFile> read(const WorkflowLocation& location) override;

 private:
  std::filesystem::path repository_folder_;
  std::filesystem::path actions_folder_;
};

/// The bytes of a workflow file. Throws UsageError if it cannot be read, or is too large to be one.
std::string read_workflow_file(const std::filesystem::path& file);

}  // namespace harrier::planner
