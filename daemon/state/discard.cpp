#include "daemon/state/discard.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/disks.hpp"
#include "link/worker_link.hpp"

namespace harrier::daemon {
namespace {

using link::discarded_prefix;

bool is_discarded(const fs::path& folder) {
  return folder.filename().string().starts_with(discarded_prefix);
}

Task<> remove_or_warn(fs::path folder) {
  try {
    // One that is still in its place must not be left half there.
    Task<> removing = run_blocking([&folder](const std::stop_token& stop) {
      remove_tree_until_stopped(folder, is_discarded(folder) ? stop : std::stop_token());
    });
    co_await std::move(removing);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace

Task<> discard_folder(const fs::path& folder) {
  // A rename would follow the way there, which a job that owns the parent could lead elsewhere meanwhile.
  const bool may_be_led_astray = platform().turns_folders_into_links && !is_roots_alone(folder.parent_path());
  if (holds_a_mount(folder) || may_be_led_astray) return remove_or_warn(folder);
  const fs::path doomed = folder.parent_path() / (std::string(discarded_prefix) + make_uuid());
  std::error_code error;
  fs::rename(folder, doomed, error);
  return remove_or_warn(error ? folder : doomed);
}

void remove_planted_link(const fs::path& work_folder) {
  try {
    if (platform().turns_folders_into_links && is_link(work_folder)) remove_tree(work_folder);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

Task<> empty_work_folder(const fs::path& folder) {
  remove_planted_link(folder);
  const bool stays = is_link(folder) || holds_a_mount(folder);
  return stays ? remove_or_warn(folder / ".") : discard_folder(folder);
}

Task<> finish_discarding(fs::path parent) {
  const std::vector<fs::path> folders = list_folder(parent);
  for (const fs::path& folder : folders) {
    if (is_discarded(folder)) co_await remove_or_warn(folder);
  }
}

}  // namespace harrier::daemon
