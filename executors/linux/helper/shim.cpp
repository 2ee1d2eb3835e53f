// Preloaded into a program that launcher.cpp starts through a loader, to hide that from it:
//  - /proc/self/exe reads as the launcher, not as the loader, so that Node's `process.execPath` starts a Node.
//  - The process has the program's name.
//  - Debian's Node finds the scripts that it keeps in /usr/share/nodejs, and cannot start without, beside the loader.
// It links to nothing, so that it asks for no version of the C library that it is loaded with.

#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace {

constexpr char own_link[] = "/proc/self/exe";
constexpr char scripts[] = "/usr/share/nodejs/";

/// ROOT/libexec/NAME and ROOT/bin/NAME.
char folder[PATH_MAX];
char launcher[PATH_MAX];

/// Returns what followed the last slash.
const char* cut_last_part(char* path) {
  char* slash = std::strrchr(path, '/');
  if (slash == nullptr) return "";
  *slash = '\0';
  return slash + 1;
}

[[gnu::constructor]] void locate() {
  if (::readlinkat(AT_FDCWD, own_link, folder, sizeof folder - 1) <= 0) return;
  cut_last_part(folder);
  char root[PATH_MAX];
  std::memcpy(root, folder, sizeof root);
  const char* name = cut_last_part(root);
  cut_last_part(root);
  if (std::snprintf(launcher, sizeof launcher, "%s/bin/%s", root, name) > 0) ::prctl(PR_SET_NAME, name);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.

extern "C" ssize_t readlink(const char* path, char* buffer, std::size_t size) noexcept {
  if (launcher[0] == '\0' || std::strcmp(path, own_link) != 0) return ::readlinkat(AT_FDCWD, path, buffer, size);
  const std::size_t length = ::strnlen(launcher, size);
  std::memmove(buffer, launcher, length);
  return static_cast<ssize_t>(length);
}

extern "C" int open64(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if ((flags & O_ACCMODE) == O_RDONLY && std::strncmp(path, scripts, sizeof scripts - 1) == 0) {
    char carried[2 * PATH_MAX];
    std::snprintf(carried, sizeof carried, "%s%s", folder, path + std::strlen("/usr"));
    if (const int file = ::openat64(AT_FDCWD, carried, flags, mode); file >= 0) return file;
  }
  return ::openat64(AT_FDCWD, path, flags, mode);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
