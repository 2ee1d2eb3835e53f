#pragma once

#include "base/async/async.hpp"
#include "base/os/host.hpp"
#include "config/config.hpp"
#include "daemon/state/state_folder.hpp"

namespace harrier::daemon {

/// find_user() off the loop, since a directory service may be slow.
Task<std::optional<User>> look_up_user(std::string name);

/// The user that a package creates.
inline constexpr std::string_view packaged_job_user = "harrier-job";

/// Of a runner that has a user to itself.
std::string own_user_name(std::string_view runner_name);
/// The name of the user whom steps run as under a daemon that is root.
std::string job_user_name(const config::Config& config);

/// Who steps run as.
class JobUsers {
 public:
  /// Under root, picks the job user and checks that it can reach the work folders. Throws Error.
  void choose(const config::Config& config, const StateFolder& state);

  /// Nothing where steps run as the daemon's own user.
  const std::optional<User>& common() const { return common_; }
  /// The runner's own user, which is created if need be, or else the common one. `home` is where its jobs
  /// will find theirs. Throws Error.
  Task<std::optional<User>> for_runner(std::string runner_name, fs::path home);

 private:
  std::optional<User> common_;
  bool one_per_runner_ = false;
  /// `useradd` locks the user database.
  Mutex creating_;
};

}  // namespace harrier::daemon
