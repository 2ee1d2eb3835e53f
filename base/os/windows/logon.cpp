#include "base/os/windows/logon.hpp"

#include "base/os/windows/security.hpp"

// These need windows.h before them.
#include <lm.h>
#include <ntsecapi.h>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"

namespace harrier {
namespace {

using Policy = std::unique_ptr<void, NTSTATUS (*)(LSA_HANDLE)>;

void require_status(NTSTATUS status, const std::string& attempt) {
  if (status != 0) throw_win32(attempt, ::LsaNtStatusToWinError(status));
}

LSA_UNICODE_STRING counted(std::wstring& text) {
  const auto size = static_cast<USHORT>(text.size() * sizeof(wchar_t));
  return {size, size, text.data()};
}

LSA_STRING counted(std::string& text) {
  return {static_cast<USHORT>(text.size()), static_cast<USHORT>(text.size()), text.data()};
}

Policy open_policy() {
  LSA_OBJECT_ATTRIBUTES none{};
  LSA_HANDLE policy = nullptr;
  constexpr ACCESS_MASK access =
      POLICY_LOOKUP_NAMES | POLICY_CREATE_ACCOUNT | POLICY_CREATE_SECRET | POLICY_GET_PRIVATE_INFORMATION;
  require_status(::LsaOpenPolicy(nullptr, &none, access, &policy), "open the local security policy");
  return {policy, [](LSA_HANDLE each) { return ::LsaClose(each); }};
}

/// By its SID, so that an account which the operator makes anew under that name has none.
std::wstring secret_name(const User& user) {
  return widen("L$Harrier-" + sid_of_id(user.uid));
}

/// Empty if Harrier did not make the account.
std::wstring stored_password(const User& user) {
  std::wstring name = secret_name(user);
  LSA_UNICODE_STRING key = counted(name);
  LSA_UNICODE_STRING* found = nullptr;
  if (::LsaRetrievePrivateData(open_policy().get(), &key, &found) != 0 || found == nullptr) return {};
  std::wstring password(found->Buffer, found->Length / sizeof(wchar_t));
  ::LsaFreeMemory(found);
  return password;
}

void grant(const User& user, std::wstring right) {
  LSA_UNICODE_STRING name = counted(right);
  require_status(::LsaAddAccountRights(open_policy().get(), parse_sid(sid_of_id(user.uid)).get(), &name, 1),
                 fmt::format("give {} the right {}", user.name, narrow(right)));
}

/// "Service for user": the system vouches for the account.
Fd log_on_without_password(const User& user) {
  const std::string attempt = fmt::format("log on as {}, which must be a local account", user.name);
  std::string origin = "Harrier";
  std::string package_name = MSV1_0_PACKAGE_NAME;
  LSA_STRING origin_text = counted(origin);
  LSA_STRING package_text = counted(package_name);
  HANDLE authority = nullptr;
  LSA_OPERATIONAL_MODE mode = 0;
  ULONG package = 0;
  require_status(::LsaRegisterLogonProcess(&origin_text, &authority, &mode), attempt);
  const Policy owner(authority, [](HANDLE each) { return ::LsaDeregisterLogonProcess(each); });
  require_status(::LsaLookupAuthenticationPackage(authority, &package_text, &package), attempt);

  // MSV1_0_S4U_LOGON, whose texts must lie in the same block.
  constexpr ULONG s4u_logon = 12;
  struct {
    ULONG kind = s4u_logon;
    ULONG flags = 0;
    LSA_UNICODE_STRING user{};
    LSA_UNICODE_STRING domain{};
    wchar_t user_text[UNLEN]{};
    wchar_t domain_text[1]{L'.'};
  } request;
  const std::wstring name = widen(user.name.substr(user.name.find('\\') + 1));
  const auto size = static_cast<USHORT>(name.copy(request.user_text, UNLEN) * sizeof(wchar_t));
  request.user = {size, size, request.user_text};
  request.domain = {sizeof(wchar_t), sizeof(wchar_t), request.domain_text};

  TOKEN_SOURCE source{"Harrier"};
  ::AllocateLocallyUniqueId(&source.SourceIdentifier);
  void* profile = nullptr;
  ULONG profile_size = 0;
  LUID session{};
  HANDLE token = nullptr;
  QUOTA_LIMITS quotas{};
  NTSTATUS detail = 0;
  require_status(::LsaLogonUser(authority, &origin_text, Batch, package, &request, sizeof request, nullptr, &source,
                                &profile, &profile_size, &session, &token, &quotas, &detail),
                 attempt);
  ::LsaFreeReturnBuffer(profile);
  return own_handle(token);
}

Fd log_on_with(const User& user, const std::wstring& name, const wchar_t* domain, const wchar_t* password, DWORD kind) {
  HANDLE token = nullptr;
  require(::LogonUserW(name.c_str(), domain, password, kind, LOGON32_PROVIDER_DEFAULT, &token),
          "log on as {}, which needs the right \"Log on as a batch job\"", user.name);
  return own_handle(token);
}

}  // namespace

bool can_change_user() {
  return process_sid() == system_sid;
}

void provide_account(const std::string& name) {
  if (find_user(name)) return;
  std::wstring wide_name = widen(name);
  // With each kind of character that a password policy may ask for.
  std::wstring password = widen("Hx!" + make_uuid() + make_uuid());
  std::wstring comment = L"Runs the jobs of Harrier";
  USER_INFO_1 account{.usri1_name = wide_name.data(),
                      .usri1_password = password.data(),
                      .usri1_priv = USER_PRIV_USER,
                      .usri1_comment = comment.data(),
                      .usri1_flags = UF_SCRIPT | UF_NORMAL_ACCOUNT | UF_DONT_EXPIRE_PASSWD | UF_PASSWD_CANT_CHANGE};
  const DWORD error = ::NetUserAdd(nullptr, 1, reinterpret_cast<BYTE*>(&account), nullptr);
  const std::optional<User> user = find_user(name);
  if (error != NERR_Success || !user)
    throw Error("cannot create the account {}: {}; name another in jobs.user", name, error_text(error));
  std::wstring secret = secret_name(*user);
  LSA_UNICODE_STRING key = counted(secret);
  LSA_UNICODE_STRING value = counted(password);
  require_status(::LsaStorePrivateData(open_policy().get(), &key, &value), "keep the password of " + name);
  for (const wchar_t* right : {L"SeBatchLogonRight", L"SeDenyInteractiveLogonRight"}) grant(*user, right);
}

bool can_log_on(const User& user) {
  return can_change_user() || !stored_password(user).empty();
}

Fd log_on(const User& user) {
  const AsProcess as_process;
  const std::string sid = sid_of_id(user.uid);
  if (sid == "S-1-5-19" || sid == "S-1-5-20") {
    return log_on_with(user, sid == "S-1-5-19" ? L"LocalService" : L"NetworkService", L"NT AUTHORITY", nullptr,
                       LOGON32_LOGON_SERVICE);
  }
  if (const std::wstring password = stored_password(user); !password.empty())
    return log_on_with(user, widen(user.name), L".", password.c_str(), LOGON32_LOGON_BATCH);
  grant(user, L"SeBatchLogonRight");
  return log_on_without_password(user);
}

}  // namespace harrier
