#include "base/os/accounts.hpp"

#include <array>

#include "base/error.hpp"
#include "base/os/windows/logon.hpp"
#include "base/os/windows/security.hpp"

namespace harrier {
namespace {

User user_with(std::string name, const std::string& sid) {
  const std::string profile = R"(SOFTWARE\Microsoft\Windows NT\CurrentVersion\ProfileList\)" + sid;
  return {.name = std::move(name), .uid = id_of_sid(sid), .home = registry_text(profile, "ProfileImagePath")};
}

void act_as(const User& user) {
  const Fd token = log_on(user);
  require(::ImpersonateLoggedOnUser(handle_of(token)), "change to the user {}", user.name);
}

}  // namespace

UserId own_user_id() {
  return id_of_sid(thread_sid());
}

std::optional<User> find_user(const std::string& name) {
  const std::string plain = name.starts_with(".\\") ? name.substr(2) : name;
  alignas(SID) std::array<char, SECURITY_MAX_SID_SIZE> sid{};
  std::array<wchar_t, 256> domain{};
  DWORD sid_size = sid.size();
  DWORD domain_size = domain.size();
  SID_NAME_USE kind{};
  if (!::LookupAccountNameW(nullptr, widen(plain).c_str(), sid.data(), &sid_size, domain.data(), &domain_size, &kind))
    return std::nullopt;
  const std::string text = sid_text(sid.data());
  // The built-in service accounts count as groups.
  if (kind != SidTypeUser && text != "S-1-5-19" && text != "S-1-5-20") return std::nullopt;
  return user_with(plain, text);
}

std::optional<User> find_user_by_id(UserId id) {
  const std::string sid = sid_of_id(id);
  std::array<wchar_t, 257> name{};
  std::array<wchar_t, 256> domain{};
  DWORD name_size = name.size();
  DWORD domain_size = domain.size();
  SID_NAME_USE kind{};
  if (!::LookupAccountSidW(nullptr, parse_sid(sid).get(), name.data(), &name_size, domain.data(), &domain_size, &kind))
    return std::nullopt;
  return user_with(narrow(name.data()), sid);
}

std::optional<User> find_user_by_name_or_id(const std::string& word) {
  return find_user(word);
}

std::optional<UserId> owner_of_entry(const fs::path& path) {
  const std::optional<FileOwner> owner = owner_of(path);
  return owner ? std::optional(owner->user) : std::nullopt;
}

void drop_privileges(const User& user) {
  act_as(user);
}

std::function<void()> as_this_thread(std::function<void()> work) {
  return [token = std::make_shared<Fd>(thread_token()), work = std::move(work)] {
    set_thread_token(*token);
    work();
  };
}

FileAccess::FileAccess(const User& user) : change_back_(as_this_thread([] {})) {
  act_as(user);
}

}  // namespace harrier
