#include "base/os/windows/service_folder.hpp"

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/os/windows/security.hpp"

// This needs windows.h before it.
#include <aclapi.h>

namespace harrier {
namespace {

void refuse_if_planted(const fs::path& path) {
  const std::optional<FileOwner> owner = owner_of(path);
  if (owner && is_trusted_sid(sid_of_id(owner->user))) return;
  throw Error(
      "{0} is not an administrator's. Remove it, or check all in it and run `icacls \"{0}\" /setowner *S-1-5-32-544 "
      "/T`",
      path.string());
}

}  // namespace

void protect_service_folder() {
  const fs::path folder = service_state_folder();
  if (is_roots_alone(folder)) return;
  Rights rights("O:BA" + Rights::only_for(std::string(system_sid)));
  std::wstring name = native_path(folder);
  if (!::CreateDirectoryW(name.c_str(), rights.attributes())) {
    refuse_if_planted(folder);
    BOOL ignored = FALSE;
    ACL* list = nullptr;
    ::GetSecurityDescriptorDacl(rights.descriptor(), &ignored, &list, &ignored);
    for (const fs::path& entry : list_folder(folder)) refuse_if_planted(entry);
    const DWORD error = ::SetNamedSecurityInfoW(name.data(), SE_FILE_OBJECT,
                                                DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
                                                nullptr, nullptr, list, nullptr);
    if (error != ERROR_SUCCESS) throw_win32(fmt::format("close {} to other users", folder.string()), error);
  }
  open_to_users(folder, false);
}

}  // namespace harrier
