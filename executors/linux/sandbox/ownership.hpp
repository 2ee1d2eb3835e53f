#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace harrier::executors {

/// give_tree(), in a form that the step helper can link: it needs none of Harrier's libraries.
bool chown_tree(const char* folder, uid_t uid, gid_t gid, const std::vector<std::string>& in_use = {});

}  // namespace harrier::executors
