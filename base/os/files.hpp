#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/ids.hpp"
#include "base/os/platform.hpp"

// Every function here throws an Error that names the path, and opens descriptors close-on-exec.
namespace harrier {

namespace fs = std::filesystem;

/// Owns a file descriptor. On Windows that is a handle, or one of the numbers 0 to 3 for those that a process starts
/// with.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void close();
  Fd duplicate() const;

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read_end;
  Fd write_end;
};

struct Draft {
  fs::path path;
  Fd file;
};

inline constexpr std::size_t default_file_limit = 64 << 20;

Pipe make_pipe();
Fd open_for_reading(const fs::path& path);
/// Creates the file or empties it.
Fd open_for_writing(const fs::path& path, FileMode mode = 0644);
/// From now on, this process refuses a named pipe where it would open a file, since that could hold it for ever.
void never_wait_for_files();
/// A new file to write and to read, which is locked for as long as it is open.
Draft create_draft(const fs::path& folder);
/// Removes those in the folder that nobody has open.
void remove_abandoned_drafts(const fs::path& folder);
/// A file in `folder` that has no name, and so ends with its descriptor.
Fd open_unnamed_file(const fs::path& folder);
/// A file in memory that holds `content`, positioned at its start.
Fd open_memory_file(std::string_view content);

void write_all(int fd, std::string_view bytes);
void write_at(int fd, std::uint64_t offset, std::string_view bytes);
/// Fewer bytes only at the end of the file.
std::string read_at(int fd, std::uint64_t offset, std::size_t count);
/// Reads to the end; more than `limit` bytes is an Error that names `what`.
std::string read_all(int fd, std::string_view what, std::size_t limit = default_file_limit);

std::string read_file(const fs::path& path, std::size_t limit = default_file_limit);
std::optional<std::string> read_file_if_present(const fs::path& path, std::size_t limit = default_file_limit);
/// For a file that someone less trusted controls: a link, a pipe or a device in its place is an Error.
std::optional<std::string> read_plain_file_if_present(const fs::path& path, std::size_t limit = default_file_limit);
void write_file(const fs::path& path, std::string_view content, FileMode mode = 0644);

/// Whether a write must also survive a power cut, which costs a wait for the disk.
enum class Durability { process_crash, power_cut };
/// A reader, or a crash, sees the old content or the new and never a part.
void write_file_atomically(const fs::path& path, std::string_view content, FileMode mode = 0600,
                           Durability durability = Durability::power_cut);

/// Creates the folder with `mode` if it is missing, and its parents with 755.
void make_directories(const fs::path& path, FileMode mode = 0755);
/// Removes a file or a whole folder, read-only parts too. It follows no link, and leaves each mount with the way to it.
/// A missing path is fine. `FOLDER/.` is emptied and stays, and only so may FOLDER be a link or a mount.
void remove_tree(const fs::path& path);
/// As remove_tree(), but it leaves the rest when it is stopped.
void remove_tree_until_stopped(const fs::path& path, const std::stop_token& stop);
/// These are false for whatever cannot be examined.
bool is_readable(const fs::path& path);
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);
/// A symbolic link, or a junction.
bool is_link(const fs::path& path);
/// Whether it names an entry of a folder, and so cannot lead out of it.
bool is_plain_name(std::string_view name, const Platform& system = platform());
/// A path or a pattern with `/` for each of the system's separators.
std::string with_slashes(std::string_view text);
/// Whether `path` is `folder` or lies in it, by their spelling alone.
bool is_within(const fs::path& path, const fs::path& folder);
/// What follows `folder` in a path that is within it, whatever the letter case of the two.
fs::path relative_to(const fs::path& path, const fs::path& folder);
/// Of a path that someone has written, which may be relative to `base`. One such as `\\server\share` is a UsageError.
fs::path absolute_path(const fs::path& path, const fs::path& base = {});
/// Of a folder that exists, with no link in it.
fs::path real_path(const fs::path& folder);

/// Whether nobody but root can change it, or put something else in its place, by any link or folder on the way.
bool is_roots_alone(const fs::path& path);

/// The paths of a folder's entries, sorted; none if it cannot be read.
std::vector<fs::path> list_folder(const fs::path& folder);
std::vector<fs::path> list_folder(const fs::path& folder, std::error_code& error);
/// The paths that a shell's pattern matches, with `*`, `?`, `[ab]` and `{a,b}`.
std::vector<fs::path> paths_matching(const fs::path& pattern);
/// The trimmed text of a file such as those of /proc and /sys; empty if it cannot be read.
std::string read_attribute(const fs::path& file);
/// The bytes that a file or a whole folder takes on disk: those that remove_tree() would free.
std::uint64_t disk_usage(const fs::path& path, const std::stop_token& stop);
/// What ordinary users may still write to the disk that holds `path`; nothing if that cannot be told.
std::optional<std::uint64_t> free_space(const fs::path& path);

/// An exclusive lock, held until the descriptor closes; no descriptor if another process holds it.
Fd try_lock_file(const fs::path& path);

}  // namespace harrier
