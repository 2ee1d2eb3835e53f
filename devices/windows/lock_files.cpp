#include "devices/leases/lock_files.hpp"

#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/windows/files.hpp"

namespace harrier::devices {
namespace {

OVERLAPPED place_of_sign() {
  OVERLAPPED place = place_of_lock();
  place.Offset = 1;
  return place;
}

/// No notice comes of a lock that ends with its process, and that of a change may wait for the disk.
class Poll final : public FolderWatch {
 public:
  Task<bool> wait_for(Duration limit) override {
    co_await sleep_for(std::min(limit, Duration(500)));
    co_return false;
  }
};

}  // namespace

// Not one for all users, who could turn it into a junction under the service's feet.
fs::path choose_lock_folder(const HostSettings& settings) {
  fs::path folder = settings.lock_folder;
  if (folder.empty()) folder = (is_root() ? service_state_folder() : users_state_folder()) / "locks";
  make_directories(folder, 0700);
  return folder;
}

Fd open_entry(const fs::path& file) {
  return open_file(file, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
}

Fd open_or_create_entry(const fs::path& file) {
  const std::string name = file.string();
  Fd entry = open_file(file, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT);
  require(static_cast<bool>(entry), "open {}", name);
  return entry;
}

// A lock can be tested only by taking it, which would turn a job away. So its holder locks a second byte, as a sign.
bool lock_entry(const Fd& entry) {
  OVERLAPPED sign = place_of_sign();
  return lock_file(entry) && ::LockFileEx(handle_of(entry), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &sign);
}

void unlock_entry(const Fd& entry) {
  for (OVERLAPPED place : {place_of_sign(), place_of_lock()}) ::UnlockFileEx(handle_of(entry), 0, 1, 0, &place);
}

bool is_locked(const Fd& entry) {
  if (!entry) return false;
  OVERLAPPED sign = place_of_sign();
  if (!::LockFileEx(handle_of(entry), LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &sign)) return true;
  ::UnlockFileEx(handle_of(entry), 0, 1, 0, &sign);
  return false;
}

std::string content_of(const Fd& entry) {
  return entry ? read_at(entry.get(), 0, std::min<std::uint64_t>(size_of_file(entry.get()), longest_entry)) : "";
}

void cut_entry(const Fd& entry, std::size_t size) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  require(::SetFileInformationByHandle(handle_of(entry), FileEndOfFileInfo, &end, sizeof end), "write a device's lock");
}

std::unique_ptr<FolderWatch> watch_folders(const Loop&, const std::vector<fs::path>&) {
  return std::make_unique<Poll>();
}

}  // namespace harrier::devices
