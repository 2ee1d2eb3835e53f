// Of a file's mode only others' part counts here. If they may neither read nor write, the file gets an access list of
// its own. Any other has its folder's.
#include "base/os/windows/files.hpp"

#include <algorithm>
#include <cstring>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/windows/security.hpp"
#include "base/text/text.hpp"

namespace harrier {
namespace {

constexpr std::string_view draft_name_prefix = ".draft-";

std::optional<Rights> rights_for(FileMode mode) {
  if ((mode & 0006) != 0) return std::nullopt;
  // What an administrator makes is closed to that user's own programs that lack those rights.
  return std::optional<Rights>(std::in_place,
                               Rights::only_for(acts_as_root() ? std::string(system_sid) : thread_sid()));
}

DWORD attributes_of(const fs::path& path, DWORD flags = 0) {
  const Fd file = open_file(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS | flags);
  FILE_BASIC_INFO facts{};
  return file && ::GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &facts, sizeof facts)
             ? facts.FileAttributes
             : INVALID_FILE_ATTRIBUTES;
}

Fd opened(Fd file, std::string_view verb, const fs::path& path) {
  const DWORD error = ::GetLastError();
  if (!file) throw_win32(fmt::format("{} {}", verb, path.string()), error);
  return file;
}

Fd open_if_present(const fs::path& path, DWORD flags) {
  Fd file = open_file(path, GENERIC_READ, OPEN_EXISTING, flags);
  return !file && is_absence(::GetLastError()) ? Fd() : opened(std::move(file), "read", path);
}

/// Windows can rename no file by its path while it is open for DELETE.
Fd create_new(const fs::path& path, FileMode mode, DWORD flags = 0, DWORD more_access = 0) {
  return opened(open_file(path, GENERIC_READ | GENERIC_WRITE | more_access, CREATE_NEW, flags, mode),
                "create a file in", path.parent_path());
}

fs::path new_draft_in(const fs::path& folder) {
  return folder / (std::string(draft_name_prefix) + make_uuid());
}

/// Whoever has the old file open keeps it, where the disk can do that.
bool rename_over(const Fd& file, const fs::path& target) {
  constexpr DWORD replace_as_posix = 3;
  const std::wstring name = native_path(target);
  std::vector<FILE_RENAME_INFO> block(2 + (name.size() * sizeof(wchar_t) / sizeof(FILE_RENAME_INFO)));
  const auto size = static_cast<DWORD>(block.size() * sizeof(FILE_RENAME_INFO));
  std::memcpy(block.data(), &replace_as_posix, sizeof replace_as_posix);
  block[0].FileNameLength = static_cast<DWORD>(name.size() * sizeof(wchar_t));
  std::memcpy(reinterpret_cast<char*>(block.data()) + offsetof(FILE_RENAME_INFO, FileName), name.data(),
              block[0].FileNameLength);
  return ::SetFileInformationByHandle(handle_of(file), FileRenameInfoEx, block.data(), size) ||
         ::SetFileInformationByHandle(handle_of(file), FileRenameInfo, block.data(), size);
}

}  // namespace

Fd open_file(const fs::path& path, DWORD access, DWORD disposition, DWORD flags, FileMode mode) {
  std::optional<Rights> rights = rights_for(mode);
  const std::wstring name = native_path(path);
  Fd file = own_handle(::CreateFileW(name.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                     rights ? rights->attributes() : nullptr, disposition, flags, nullptr));
  const DWORD error = ::GetLastError();
  rights.reset();
  ::SetLastError(error);
  return file;
}

bool is_absence(DWORD error) {
  return error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND || error == ERROR_DIRECTORY ||
         error == ERROR_INVALID_NAME || error == ERROR_DELETE_PENDING;
}

OVERLAPPED place_of_lock() {
  OVERLAPPED place{};
  place.OffsetHigh = 1U << 30;
  return place;
}

bool lock_file(const Fd& file) {
  OVERLAPPED place = place_of_lock();
  return ::LockFileEx(handle_of(file), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place);
}

// A pipe has no place among the files here.
void never_wait_for_files() {}

Fd open_for_reading(const fs::path& path) {
  return opened(open_file(path, GENERIC_READ, OPEN_EXISTING), "read", path);
}

Fd open_for_writing(const fs::path& path, FileMode mode) {
  // CREATE_ALWAYS would refuse a hidden file.
  Fd file = opened(open_file(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, OPEN_ALWAYS, 0, mode), "write", path);
  ::SetEndOfFile(handle_of(file));
  return file;
}

Draft create_draft(const fs::path& folder) {
  for (;;) {
    Draft draft{new_draft_in(folder)};
    draft.file = create_new(draft.path, 0600);
    // Until it was locked, it looked abandoned.
    if (lock_file(draft.file) && is_file(draft.path)) return draft;
  }
}

void remove_abandoned_drafts(const fs::path& folder) {
  for (const fs::path& path : list_folder(folder)) {
    if (!path.filename().string().starts_with(draft_name_prefix)) continue;
    const Fd file = open_file(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
    if (file && lock_file(file)) ::DeleteFileW(native_path(path).c_str());
  }
}

Fd open_unnamed_file(const fs::path& folder) {
  Fd file = create_new(new_draft_in(folder), 0600, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
  lock_file(file);
  return file;
}

Fd open_memory_file(std::string_view content) {
  const AsProcess as_process;
  // Windows keeps a temporary file in memory while it can.
  Fd file = open_unnamed_file(fs::temp_directory_path());
  write_at(file.get(), 0, content);
  return file;
}

std::optional<std::string> read_file_if_present(const fs::path& path, std::size_t limit) {
  const Fd file = open_if_present(path, 0);
  return file ? std::optional(read_all(file.get(), path.string(), limit)) : std::nullopt;
}

std::optional<std::string> read_plain_file_if_present(const fs::path& path, std::size_t limit) {
  const Fd file = open_if_present(path, FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS);
  if (!file) return std::nullopt;
  FILE_BASIC_INFO facts{};
  if (!::GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &facts, sizeof facts) ||
      (facts.FileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) != 0)
    throw Error("{} is not a plain file", path.string());
  return read_all(file.get(), path.string(), limit);
}

void write_file(const fs::path& path, std::string_view content, FileMode mode) {
  write_all(open_for_writing(path, mode).get(), content);
}

void write_file_atomically(const fs::path& path, std::string_view content, FileMode mode, Durability durability) {
  const fs::path draft = new_draft_in(path.has_parent_path() ? path.parent_path() : ".");
  const std::string name = path.string();
  const Fd file = create_new(draft, mode, durability == Durability::power_cut ? FILE_FLAG_WRITE_THROUGH : 0, DELETE);
  try {
    lock_file(file);
    write_all(file.get(), content);
    require(durability != Durability::power_cut || ::FlushFileBuffers(handle_of(file)), "write {}", name);
    for (Patience patience; !rename_over(file, path);) require(patience.bears(::GetLastError()), "write {}", name);
  } catch (const Error&) {
    ::DeleteFileW(native_path(draft).c_str());
    throw;
  }
}

bool Patience::bears(DWORD error) {
  constexpr DWORD pause_ms = 50;
  const bool may_pass =
      error == ERROR_SHARING_VIOLATION || error == ERROR_ACCESS_DENIED || error == ERROR_DIR_NOT_EMPTY;
  if (!may_pass || pauses_left_ == 0) return false;
  --pauses_left_;
  ::Sleep(pause_ms);
  return true;
}

void make_directories(const fs::path& path, FileMode mode) {
  if (path.empty() || is_folder(path)) return;
  if (path.has_relative_path()) {
    if (!path.has_filename()) return make_directories(path.parent_path(), mode);
    // On many a drive, all users could change a parent that has the drive's list.
    make_directories(path.parent_path(), mode == 0711 ? mode : 0755);
  }
  std::optional<Rights> rights = rights_for(mode);
  const std::wstring name = native_path(path);
  if (::CreateDirectoryW(name.c_str(), rights ? rights->attributes() : nullptr)) {
    // Node and git look at each folder on the way to a job's own.
    if ((mode & 0001) != 0 && can_change_user() && acts_as_root()) open_to_users(path, false);
  } else if (const DWORD error = ::GetLastError(); !is_folder(path)) {
    throw_win32("create the folder " + path.string(), error);
  }
}

bool is_readable(const fs::path& path) {
  return static_cast<bool>(open_file(path, GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS));
}

bool is_file(const fs::path& path) {
  const DWORD attributes = attributes_of(path);
  // The aliases that Windows makes for programs from its store cannot be followed.
  if (attributes == INVALID_FILE_ATTRIBUTES) return ::GetLastError() == ERROR_CANT_ACCESS_FILE;
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

bool is_folder(const fs::path& path) {
  const DWORD attributes = attributes_of(path);
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

bool is_link(const fs::path& path) {
  const DWORD attributes = ::GetFileAttributesW(native_path(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
}

fs::path real_path(const fs::path& folder) {
  return path_through(opened(pin_folder(folder), "read", folder));
}

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  WIN32_FIND_DATAW entry{};
  HANDLE search = folder.empty() ? INVALID_HANDLE_VALUE : ::FindFirstFileW(native_path(folder / "*").c_str(), &entry);
  error = search == INVALID_HANDLE_VALUE ? std::error_code(static_cast<int>(::GetLastError()), std::system_category())
                                         : std::error_code();
  if (search == INVALID_HANDLE_VALUE) return entries;
  do {
    if (const std::wstring_view name = entry.cFileName; name != L"." && name != L"..") entries.push_back(folder / name);
  } while (::FindNextFileW(search, &entry));
  ::FindClose(search);
  std::sort(entries.begin(), entries.end());
  return entries;
}

Fd try_lock_file(const fs::path& path) {
  Fd file = opened(open_file(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0, 0600), "lock", path);
  return lock_file(file) ? std::move(file) : Fd();
}

}  // namespace harrier
