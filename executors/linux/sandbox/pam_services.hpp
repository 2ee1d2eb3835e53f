#pragma once

#include <map>
#include <string>

#include "base/os/files.hpp"

namespace harrier::executors {

/// `sudo -i`, `su` and their like run pam_systemd, which has logind move them to a login session's cgroup: out of the
/// job's, and so away from its limits, its device filter and its end. This gives, for each of their files in `folder`
/// that leads to that module, a text that does all else as before. Throws Error.
///
/// The job sees these in place of the files. The module itself and the files that they include stay uncovered, because
/// a file with a mount on it cannot be replaced, and an upgrade of systemd replaces those.
std::map<fs::path, std::string> pam_services_without_logind(const fs::path& folder);

}  // namespace harrier::executors
