#include "daemon/discard.hpp"

#include "base/crypto.hpp"
#include "base/error.hpp"
#include "base/log.hpp"

namespace harrier::daemon {
namespace {

constexpr std::string_view discarded_prefix = ".discarded-";

Task<> remove_or_warn(fs::path folder) {
  try {
    Task<> removing = run_blocking([&folder](const std::stop_token&) { remove_tree(folder); });
    co_await std::move(removing);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace

Task<> discard_folder(const fs::path& folder) {
  const fs::path doomed = folder.parent_path() / (std::string(discarded_prefix) + make_uuid());
  std::error_code error;
  fs::rename(folder, doomed, error);
  return remove_or_warn(error ? folder : doomed);
}

Task<> finish_discarding(fs::path parent) {
  const std::vector<fs::path> folders = list_folder(parent);
  for (const fs::path& folder : folders) {
    if (folder.filename().string().starts_with(discarded_prefix)) co_await remove_or_warn(folder);
  }
}

}  // namespace harrier::daemon
