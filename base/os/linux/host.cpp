#include "base/os/host.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <malloc.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include <ctime>
#include "base/error.hpp"

namespace harrier {
namespace {

std::span<char*> own_arguments;

}  // namespace

std::string host_name() {
  utsname names{};
  ::uname(&names);
  const std::string_view full = names.nodename;
  return std::string(full.substr(0, full.find('.')));
}

std::string os_description() {
  const std::string release = read_file_if_present("/etc/os-release").value_or("");
  for (const std::string_view line : split(release, '\n')) {
    if (line.starts_with("PRETTY_NAME=")) return replace_all(line.substr(line.find('=') + 1), "\"", "");
  }
  return "Linux";
}

std::string_view architecture() {
#if defined(__x86_64__)
  return "X64";
#elif defined(__aarch64__)
  return "ARM64";
#elif defined(__riscv) && __riscv_xlen == 64
  return "RISCV64";
#elif defined(__arm__)
  return "ARM";
#elif defined(__i386__)
  return "X86";
#else
#error "Name this architecture here."
#endif
}

const Platform& platform() {
  return linux_platform;
}

std::chrono::microseconds processor_time() {
  return std::chrono::microseconds(std::clock());
}

int process_id() {
  return ::getpid();
}

StringMap current_environment() {
  StringMap environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const auto pair = split_once(*entry, "=")) environment.emplace(pair->first, pair->second);
  }
  return environment;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void set_environment_variable(const char* name, const std::string& value) {
  ::setenv(name, value.c_str(), 1);
}

std::string take_environment_variable(const char* name) {
  char* value = std::getenv(name);
  if (value == nullptr) return {};
  std::string copy(value);
  std::memset(value, 0, copy.size());
  ::unsetenv(name);
  return copy;
}

void hide_from_command_line(std::string_view secret) {
  for (char* argument : own_arguments) {
    const std::size_t at = std::string_view(argument).find(secret);
    if (at != std::string_view::npos) std::memset(argument + at, '*', secret.size());
  }
}

void rename_in_command_line(std::string_view word, std::string_view replacement) {
  for (char* argument : own_arguments) {
    if (argument == word) replacement.copy(argument, word.size());
  }
}

bool has_other_threads() {
  return list_folder("/proc/self/task").size() > 1;
}

void restart_program() {
  // The array goes on to a null pointer, as main() got it.
  ::execv(own_executable().c_str(), own_arguments.data());
  throw_errno("start this program again");
}

std::span<char*> program_arguments(int count, char** arguments) {
  return {arguments, arguments + count};
}

void prepare_process(std::span<char*> arguments) {
  own_arguments = arguments;
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // Far higher limits make programs that close every descriptor crawl.
  constexpr rlim_t enough = 1 << 20;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < enough) {
    limit.rlim_cur = std::min(limit.rlim_max, enough);
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

fs::path program_path() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

fs::path own_executable() {
  // The tarball's program is started through a loader of its own, which is then what the kernel has as "exe".
  return ::getauxval(AT_BASE) == 0 ? program_path() : "/proc/self/exe";
}

fs::path service_config_file() {
  return "/etc/harrier/harrier.toml";
}

fs::path service_state_folder() {
  return "/var/lib/harrier";
}

fs::path users_state_folder() {
  if (const fs::path base = environment_variable("XDG_STATE_HOME"); base.is_absolute()) return base / "harrier";
  const fs::path home = environment_variable("HOME");
  return home.empty() ? home : home / ".local/state/harrier";
}

std::string usual_search_path() {
  return "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
}

std::string boot_id() {
  return read_attribute("/proc/sys/kernel/random/boot_id");
}

bool can_change_user() {
  return is_root();
}

std::function<void()> as_this_thread(std::function<void()> work) {
  return work;
}

bool is_root() {
  return ::geteuid() == 0;
}

bool root_can_raise_limits() {
  return ::prctl(PR_CAPBSET_READ, CAP_SYS_RESOURCE) == 1;
}

std::optional<User> find_user(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(1 << 16);
  if (::getpwnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr) {
    return std::nullopt;
  }
  User user{.name = name, .uid = entry.pw_uid, .gid = entry.pw_gid, .home = entry.pw_dir};
  int count = 0;
  while (::getgrouplist(name.c_str(), user.gid, user.groups.data(), &count) < 0) user.groups.resize(count);
  user.groups.resize(count);
  return user;
}

void give_to_user(const fs::path& path, const User& user) {
  if (::lchown(path.c_str(), user.uid, user.gid) != 0) {
    throw_errno(fmt::format("give {} to {}", path.string(), user.name));
  }
}

void drop_privileges(const User& user) {
  // A signal needs the sender's id to be the real or the saved one, and files go by the effective one. Debian and
  // systemd give this id to no user.
  constexpr uid_t no_users_id = 65533;
  if (::setgroups(user.groups.size(), user.groups.data()) != 0 || ::setresgid(user.gid, user.gid, user.gid) != 0 ||
      ::setresuid(no_users_id, user.uid, no_users_id) != 0 || ::prctl(PR_SET_DUMPABLE, 0) != 0 ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    throw_errno("change to the user " + user.name);
  }
}

FileAccess::FileAccess(const User& user)
    : change_back_([uid = ::setfsuid(user.uid), gid = ::setfsgid(user.gid)] {
        ::setfsgid(gid);
        ::setfsuid(uid);
      }) {}

}  // namespace harrier

#ifdef __SANITIZE_ADDRESS__
/// The search for leaks traces the process, which after drop_privileges() nobody may.
extern "C" int __lsan_is_turned_off() {
  return static_cast<int>(::getuid() != ::geteuid());
}
#endif
