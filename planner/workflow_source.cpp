#include "planner/workflow_source.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/os/files.hpp"
#include "workflow/yaml.hpp"

namespace harrier::planner {

std::string WorkflowLocation::name() const {
  return repository.empty() ? path : fmt::format("{}/{}@{}", repository, path, ref);
}

FolderWorkflowSource::FolderWorkflowSource(std::filesystem::path repository_folder,
                                           std::filesystem::path actions_folder)
    : repository_folder_(std::move(repository_folder)), actions_folder_(std::move(actions_folder)) {}

std::optional<WorkflowFile> FolderWorkflowSource::read(const WorkflowLocation& location) {
  if (!location.repository.empty() && actions_folder_.empty()) return std::nullopt;
  const fs::path folder = location.repository.empty() ? repository_folder_ : actions_folder_ / location.repository;
  if (!is_file(folder / location.path)) return std::nullopt;
  return WorkflowFile{.bytes = read_workflow_file(folder / location.path)};
}

std::string read_workflow_file(const std::filesystem::path& file) {
  if (is_folder(file)) throw UsageError("{} is a folder; name a workflow file in it", file.string());
  try {
    // No encoding takes more than four bytes for a character.
    return read_file(file, 4 * workflow::max_yaml_file_length);
  } catch (const Error& error) {
    throw UsageError("{}; name a readable workflow file of at most 1 MiB", error.what());
  }
}

}  // namespace harrier::planner
