#pragma once

#include <span>

#include "base/os/files.hpp"
#include "base/time.hpp"

// What can be done with a file that is open already.
namespace harrier {

/// Blocks until there is something; 0 at the end.
std::size_t read_some(int fd, std::span<char> buffer);
/// Of one that this process was started with.
Fd copy_of_descriptor(int number);
/// Blocks for the limit at most. True if there is something to read by then, or the writer has gone.
bool wait_for_input(int fd, Duration limit);
void rewind_file(int fd);
std::uint64_t size_of_file(int fd);
/// No other file of its disk has this one now, and it survives a renaming.
std::uint64_t number_of_file(int fd);

/// Keeps a folder in reach, whatever is mounted over it later. No descriptor if it cannot be reached now.
Fd pin_folder(const fs::path& folder);
/// As pin_folder(), for an absolute path. No descriptor either if any part of it is a link.
Fd pin_folder_without_links(const fs::path& folder);
/// A path by which this process reaches what the descriptor has open.
fs::path path_through(const Fd& fd);
/// The same for a child, by the number that the descriptor has there.
fs::path path_through_number(int number);
/// Makes `number`, which is open, another descriptor of that file.
void put_in_place_of(int number, const Fd& fd);
/// As another process must spell it: a path that begins with a path_through() means nothing there.
fs::path path_for_others(const fs::path& path);

}  // namespace harrier
