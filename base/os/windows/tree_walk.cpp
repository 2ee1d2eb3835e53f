#include "base/os/windows/tree_walk.hpp"

#include <winternl.h>

#include "base/os/windows/files.hpp"
#include "base/os/windows/security.hpp"

namespace harrier {
namespace {

constexpr ULONG any_sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// Win32 has no call that opens a name inside an open folder. It sets the last error.
Fd open_inside(const Fd& folder, std::wstring name, ACCESS_MASK access, ULONG options = FILE_OPEN_REPARSE_POINT) {
  const auto size = static_cast<USHORT>(name.size() * sizeof(wchar_t));
  UNICODE_STRING text{size, size, name.data()};
  OBJECT_ATTRIBUTES place{};
  InitializeObjectAttributes(&place, &text, OBJ_CASE_INSENSITIVE, handle_of(folder), nullptr);
  IO_STATUS_BLOCK outcome{};
  HANDLE handle = nullptr;
  const NTSTATUS status =
      ::NtOpenFile(&handle, access | FILE_READ_ATTRIBUTES | SYNCHRONIZE, &place, &outcome, any_sharing,
                   options | FILE_SYNCHRONOUS_IO_NONALERT | FILE_OPEN_FOR_BACKUP_INTENT);
  constexpr auto delete_pending = static_cast<NTSTATUS>(0xC0000056);
  ::SetLastError(status == delete_pending ? ERROR_DELETE_PENDING : ::RtlNtStatusToDosError(status));
  return NT_SUCCESS(status) ? own_handle(handle) : Fd();
}

bool is_reparse_point(const Fd& entry) {
  BY_HANDLE_FILE_INFORMATION facts{};
  return !::GetFileInformationByHandle(handle_of(entry), &facts) ||
         (facts.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
}

/// It sets the last error.
Fd open_way_to(const fs::path& folder) {
  const bool is_wary = acts_as_root();
  Fd reached =
      open_file(is_wary ? folder.root_path() : folder, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  if (!is_wary) return reached;
  for (const fs::path& part : folder.relative_path()) {
    if (!reached) break;
    Fd next = open_inside(reached, part.native(), READ_CONTROL);
    if (next && is_reparse_point(next)) {
      const bool is_trusted = is_trusted_sid(owner_of_handle(handle_of(next)));
      next = is_trusted ? open_inside(reached, part.native(), 0, 0) : Fd();
      if (!is_trusted) ::SetLastError(ERROR_REPARSE_POINT_ENCOUNTERED);
    }
    const DWORD error = ::GetLastError();
    reached = std::move(next);
    ::SetLastError(error);
  }
  return reached;
}

/// A step can take its own account's rights away, as the usual recipe for an SSH key does. Root needs none, and must
/// not change the list of a file that may have another name elsewhere.
bool take_rights_back(const Fd& folder, const std::wstring& name) {
  if (acts_as_root()) return false;
  const Fd file = open_inside(folder, name, WRITE_DAC);
  return file && ::SetKernelObjectSecurity(handle_of(file), DACL_SECURITY_INFORMATION,
                                           Rights(Rights::only_for(thread_sid())).descriptor());
}

struct Listed {
  std::wstring name;
  DWORD attributes;
};

std::vector<Listed> entries_of(const Fd& folder) {
  std::vector<Listed> entries;
  std::vector<std::uint64_t> block(8 << 10);
  const auto size = static_cast<DWORD>(block.size() * sizeof block[0]);
  while (::GetFileInformationByHandleEx(handle_of(folder), FileIdBothDirectoryInfo, block.data(), size)) {
    for (const char* at = reinterpret_cast<const char*>(block.data());;) {
      const auto* entry = reinterpret_cast<const FILE_ID_BOTH_DIR_INFO*>(at);
      const std::wstring_view name(entry->FileName, entry->FileNameLength / sizeof(wchar_t));
      if (name != L"." && name != L"..") entries.push_back({std::wstring(name), entry->FileAttributes});
      if (entry->NextEntryOffset == 0) break;
      at += entry->NextEntryOffset;
    }
  }
  return entries;
}

class Walker {
 public:
  explicit Walker(const TreeWalk* walk) : walk_(*walk) {}

  DWORD run(const Fd& parent, const Listed& top) {
    enter(parent, top);
    while (!levels_.empty() && !walk_.stop.stop_requested()) {
      if (std::vector<Listed>& left = levels_.back().left; !left.empty()) {
        const Listed next = std::move(left.back());
        left.pop_back();
        enter(levels_.back().file, next);
      } else {
        visit(levels_.back().entry);
        levels_.pop_back();
      }
    }
    return first_error_;
  }

 private:
  struct Level {
    Fd file;
    TreeEntry entry;
    std::vector<Listed> left;
  };

  void note(DWORD error) {
    if (first_error_ == ERROR_SUCCESS && !is_absence(error)) first_error_ = error;
  }

  void visit(const TreeEntry& entry) {
    DWORD error = walk_.visit(entry);
    while (patience_.bears(error)) error = walk_.visit(entry);
    note(error);
  }

  void enter(const Fd& parent, const Listed& listed) {
    // Only a folder is opened for its content, so a file that another has to itself can still be measured.
    Fd file = open_inside(parent, listed.name, walk_.access);
    bool has_tried_rights = false;
    for (DWORD error = ::GetLastError(); !file; error = ::GetLastError()) {
      if (walk_.access == 0) return note(error);
      const bool is_mended = error == ERROR_ACCESS_DENIED && !std::exchange(has_tried_rights, true) &&
                             take_rights_back(parent, listed.name);
      if (!is_mended && !patience_.bears(error)) return note(error);
      file = open_inside(parent, listed.name, walk_.access);
    }
    TreeEntry entry{.handle = handle_of(file), .depth = levels_.size()};
    if (!::GetFileInformationByHandle(entry.handle, &entry.facts)) return note(::GetLastError());
    // Some file systems tell of a link only in the listing.
    entry.facts.dwFileAttributes |= listed.attributes & FILE_ATTRIBUTE_REPARSE_POINT;
    if (!entry.is_folder()) return visit(entry);
    const Fd listing = open_inside(file, L"", FILE_LIST_DIRECTORY);
    if (!listing) note(::GetLastError());
    levels_.push_back({std::move(file), entry, entries_of(listing)});
  }

  const TreeWalk& walk_;
  std::vector<Level> levels_;
  Patience patience_;
  DWORD first_error_ = ERROR_SUCCESS;
};

}  // namespace

DWORD walk_tree(const fs::path& top, const TreeWalk& walk) {
  if (top.empty()) return ERROR_SUCCESS;
  fs::path path = fs::absolute(top).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  if (!path.has_relative_path()) return ERROR_ACCESS_DENIED;
  const Fd parent = open_way_to(path.parent_path());
  if (const DWORD error = ::GetLastError(); !parent) return is_absence(error) ? ERROR_SUCCESS : error;
  return Walker(&walk).run(parent, {path.filename().native(), is_link(path) ? FILE_ATTRIBUTE_REPARSE_POINT : 0UL});
}

}  // namespace harrier
