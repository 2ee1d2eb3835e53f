#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier::testing {

/// Runs an event loop until `task` has ended; throws what it throws.
void run_task(Task<> task);

template <typename T>
T run_task(Task<T> task) {
  std::optional<T> result;
  run_task(store_result(std::move(task), &result));
  return std::move(*result);
}

/// The text of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

/// A new folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }
  /// Creates the file and the folders above it.
  fs::path write(const fs::path& name, std::string_view content) const;

 private:
  fs::path path_;
};

}  // namespace harrier::testing
