#pragma once

#include <memory>

#include "base/async/async.hpp"
#include "devices/settings.hpp"

// The files of the ledger, whose locks can be tested without being taken. Each operating system has its own side. What
// can fail throws Error.
namespace harrier::devices {

inline constexpr std::size_t longest_entry = 64 << 10;

/// Creates it if need be.
fs::path choose_lock_folder(const HostSettings& settings);
/// To read. No descriptor if it cannot be opened.
Fd open_entry(const fs::path& file);
Fd open_or_create_entry(const fs::path& file);

/// False if another has the lock, which ends with the descriptor at the latest.
bool lock_entry(const Fd& entry);
void unlock_entry(const Fd& entry);
/// These two take no descriptor for an empty file with no lock.
bool is_locked(const Fd& entry);
std::string content_of(const Fd& entry);
void cut_entry(const Fd& entry, std::size_t size);

class FolderWatch {
 public:
  virtual ~FolderWatch() = default;
  /// True if a file has changed since the last call. It ends at the limit, or sooner.
  virtual Task<bool> wait_for(Duration limit) = 0;
};

std::unique_ptr<FolderWatch> watch_folders(const Loop& loop, const std::vector<fs::path>& folders);

}  // namespace harrier::devices
