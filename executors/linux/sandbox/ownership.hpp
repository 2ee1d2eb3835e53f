#pragma once

#include <sys/types.h>

namespace harrier::executors {

/// Gives a folder and all in it to one user. It follows no link, enters no other file system, and leaves alone a file
/// that has a second name, which may lie anywhere. False if anything could not be changed. The step helper links this.
bool give_tree(const char* folder, uid_t uid, gid_t gid);

}  // namespace harrier::executors
