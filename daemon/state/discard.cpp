#include "daemon/state/discard.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"

namespace harrier::daemon {
namespace {

constexpr std::string_view discarded_prefix = ".discarded-";

/// Follows no link. What it cannot remove, and what lies deeper than `depth`, is left.
void remove_until_stopped(int parent, const char* name, int depth, const std::stop_token& stop) {
  if (::unlinkat(parent, name, 0) == 0 || depth == 0) return;
  const int descriptor = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::fdopendir(descriptor), ::closedir);
  if (!folder) ::close(descriptor);
  while (folder && !stop.stop_requested()) {
    const dirent* entry = ::readdir(folder.get());
    if (entry == nullptr) break;
    if (const std::string_view inner = entry->d_name; inner != "." && inner != "..")
      remove_until_stopped(descriptor, entry->d_name, depth - 1, stop);
  }
  ::unlinkat(parent, name, AT_REMOVEDIR);
}

bool is_discarded(const fs::path& folder) {
  return folder.filename().string().starts_with(discarded_prefix);
}

Task<> remove_or_warn(fs::path folder) {
  try {
    // One that is still in its place must not be left half there.
    Task<> removing = run_blocking([&folder](const std::stop_token& stop) {
      remove_discarded(folder, is_discarded(folder) ? stop : std::stop_token());
    });
    co_await std::move(removing);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace

void remove_discarded(const fs::path& folder, const std::stop_token& stop) {
  constexpr int usual_depth = 64;
  remove_until_stopped(AT_FDCWD, folder.c_str(), usual_depth, stop);
  if (!stop.stop_requested()) remove_tree(folder);
}

Task<> discard_folder(const fs::path& folder) {
  const fs::path doomed = folder.parent_path() / (std::string(discarded_prefix) + make_uuid());
  std::error_code error;
  fs::rename(folder, doomed, error);
  return remove_or_warn(error ? folder : doomed);
}

Task<> finish_discarding(fs::path parent) {
  const std::vector<fs::path> folders = list_folder(parent);
  for (const fs::path& folder : folders) {
    if (is_discarded(folder)) co_await remove_or_warn(folder);
  }
}

}  // namespace harrier::daemon
