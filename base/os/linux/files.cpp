#include "base/os/files.hpp"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/text/text.hpp"

namespace harrier {
namespace {

bool refuses_pipes = false;

Fd open_file(const fs::path& path, int flags, mode_t mode) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC | (refuses_pipes ? O_NONBLOCK | O_NOCTTY : 0), mode));
  if (struct stat status{}; fd && refuses_pipes && ::fstat(fd.get(), &status) == 0 && S_ISFIFO(status.st_mode))
    throw Error("{} is a pipe, and not a plain file", path.string());
  return fd;
}

Fd open_or_throw(const fs::path& path, int flags, mode_t mode, std::string_view verb) {
  Fd fd = open_file(path, flags, mode);
  if (!fd) throw_errno(fmt::format("{} {}", verb, path.string()));
  return fd;
}

void write_named(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno(fmt::format("write {}", name));
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

constexpr std::string_view draft_prefix = ".draft-";

}  // namespace

void Fd::close() {
  if (fd_ >= 0) ::close(release());
}

Fd Fd::duplicate() const {
  Fd copy(::fcntl(fd_, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw_errno("copy a descriptor");
  return copy;
}

Pipe make_pipe() {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) throw_errno("create a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

void never_wait_for_files() {
  refuses_pipes = true;
}

Fd open_for_reading(const fs::path& path) {
  return open_or_throw(path, O_RDONLY, 0, "read");
}

Fd open_for_writing(const fs::path& path, mode_t mode) {
  return open_or_throw(path, O_WRONLY | O_CREAT | O_TRUNC, mode, "write");
}

Draft create_draft(const fs::path& folder) {
  for (;;) {
    Draft draft{folder / (std::string(draft_prefix) + make_uuid())};
    draft.file = Fd(::open(draft.path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!draft.file) throw_errno("create a file in " + folder.string());
    ::flock(draft.file.get(), LOCK_EX);
    // Until it was locked, it looked abandoned.
    if (struct stat status{}; ::fstat(draft.file.get(), &status) != 0 || status.st_nlink != 0) return draft;
  }
}

void remove_abandoned_drafts(const fs::path& folder) {
  for (const fs::path& path : list_folder(folder)) {
    if (!path.filename().string().starts_with(draft_prefix)) continue;
    const Fd file(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0) ::unlink(path.c_str());
  }
}

Fd open_unnamed_file(const fs::path& folder) {
  // Not O_TMPFILE, which NFS lacks.
  Draft draft = create_draft(folder);
  ::unlink(draft.path.c_str());
  return std::move(draft.file);
}

Fd open_memory_file(std::string_view content) {
  Fd fd(::memfd_create("harrier", MFD_CLOEXEC));
  if (!fd) throw_errno("create a file in memory");
  write_at(fd.get(), 0, content);
  return fd;
}

void write_all(int fd, std::string_view bytes) {
  write_named(fd, bytes, "a file");
}

void write_at(int fd, std::uint64_t offset, std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = ::pwrite(fd, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) throw_errno("write a file");
    done += std::max<ssize_t>(written, 0);
  }
}

std::string read_at(int fd, std::uint64_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got = ::pread(fd, &bytes[done], count - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno("read a file");
    done += std::max<ssize_t>(got, 0);
  }
  bytes.resize(done);
  return bytes;
}

std::string read_all(int fd, std::string_view what, std::size_t limit) {
  std::string content;
  for (char chunk[1 << 16];;) {
    const ssize_t got = ::read(fd, chunk, sizeof chunk);
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) throw_errno(fmt::format("read {}", what));
    content.append(chunk, std::max<ssize_t>(got, 0));
    if (content.size() > limit) throw Error("{} is larger than the limit of {} bytes", what, limit);
  }
}

std::optional<std::string> read_file_if_present(const fs::path& path, std::size_t limit) {
  const Fd fd = open_file(path, O_RDONLY, 0);
  if (fd) return read_all(fd.get(), path.string(), limit);
  if (errno != ENOENT && errno != ENOTDIR) throw_errno("read " + path.string());
  return std::nullopt;
}

std::optional<std::string> read_plain_file_if_present(const fs::path& path, std::size_t limit) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  if (!fd && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!fd && errno != ELOOP) throw_errno("read " + path.string());
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode))
    throw Error("{} is not a plain file", path.string());
  return status.st_size == 0 ? std::string() : read_all(fd.get(), path.string(), limit);
}

void write_file(const fs::path& path, std::string_view content, mode_t mode) {
  write_named(open_for_writing(path, mode).get(), content, path.string());
}

void write_file_atomically(const fs::path& path, std::string_view content, mode_t mode, Durability durability) {
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  const auto [draft, fd] = create_draft(folder);
  try {
    write_named(fd.get(), content, path.string());
    if (::fchmod(fd.get(), mode) != 0 || (durability == Durability::power_cut && ::fsync(fd.get()) != 0) ||
        ::rename(draft.c_str(), path.c_str()) != 0) {
      throw_errno("write " + path.string());
    }
  } catch (const Error&) {
    ::unlink(draft.c_str());
    throw;
  }
  if (durability == Durability::power_cut) ::fsync(open_for_reading(folder).get());
}

void make_directories(const fs::path& path, mode_t mode) {
  if (path.empty() || is_folder(path)) return;
  if (!path.has_filename()) return make_directories(path.parent_path(), mode);
  make_directories(path.parent_path());
  if (::mkdir(path.c_str(), mode) == 0) {
    // The umask must not shut the job user out.
    ::chmod(path.c_str(), mode);
  } else if (errno != EEXIST || !is_folder(path)) {
    throw_errno("create the folder " + path.string());
  }
}

bool is_readable(const fs::path& path) {
  return ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_link(const fs::path& path) {
  std::error_code ignored;
  return fs::is_symlink(path, ignored);
}

Fd try_lock_file(const fs::path& path) {
  Fd fd = open_or_throw(path, O_RDWR | O_CREAT, 0600, "lock");
  if (::flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno != EWOULDBLOCK) throw_errno("lock " + path.string());
  return {};
}

bool is_roots_alone(const fs::path& path) {
  constexpr int most_links = 40;
  std::deque<fs::path> rest(path.begin(), path.end());
  fs::path reached;
  for (int links = 0; !rest.empty();) {
    const fs::path next = (reached / rest.front()).lexically_normal();
    rest.pop_front();
    struct stat status{};
    if (!next.is_absolute() || ::lstat(next.c_str(), &status) != 0 || status.st_uid != 0) return false;
    if (S_ISLNK(status.st_mode)) {
      std::error_code error;
      const fs::path target = fs::read_symlink(next, error);
      if (error || ++links > most_links) return false;
      rest.insert(rest.begin(), target.begin(), target.end());
      continue;
    }
    // In a folder such as /tmp others can add entries, but not replace root's.
    const bool is_sticky_parent = !rest.empty() && !rest.front().empty() && (status.st_mode & S_ISVTX) != 0;
    if ((status.st_mode & (status.st_gid == 0 ? S_IWOTH : S_IWOTH | S_IWGRP)) != 0 && !is_sticky_parent) return false;
    reached = next;
  }
  return !reached.empty();
}

fs::path real_path(const fs::path& folder) {
  std::error_code error;
  fs::path real = fs::canonical(folder, error);
  if (error) throw Error("cannot read {}: {}", folder.string(), error.message());
  return real;
}

std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error))
    entries.push_back(entry->path());
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<fs::path> paths_matching(const fs::path& pattern) {
  glob_t found{};
  std::vector<fs::path> paths;
  if (::glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

std::optional<std::uint64_t> free_space(const fs::path& path) {
  std::error_code error;
  const fs::space_info space = fs::space(path, error);
  if (error || space.capacity == 0) return std::nullopt;
  return space.available;
}

}  // namespace harrier
