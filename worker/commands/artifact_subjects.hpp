#pragma once

#include <map>
#include <string>

#include "base/os/files.hpp"
#include "container/names.hpp"

namespace harrier::worker {

/// What a job says that it built, through GITHUB_ARTIFACTS.
class ArtifactSubjects {
 public:
  static constexpr std::size_t max_file_bytes = 1 << 20;
  static constexpr std::size_t max_subjects = 500;

  /// Returns how many were new. Throws an Error that names the line. `mounts` are the job container's, or null.
  std::size_t declare(std::string_view lines, const fs::path& workspace, const container::PathMap* mounts);
  std::size_t size() const { return subjects_.size(); }
  /// The content of GITHUB_ARTIFACTS_LIST.
  std::string to_json() const;

 private:
  struct Subject {
    std::string name;
    std::string digest;
    std::string kind;
  };
  static Subject parse(std::string_view line, const fs::path& workspace, const container::PathMap* mounts);

  std::map<std::string, Subject> subjects_;
};

}  // namespace harrier::worker
