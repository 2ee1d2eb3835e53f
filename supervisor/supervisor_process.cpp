#include "supervisor/supervisor_process.hpp"

#include "base/os/accounts.hpp"
#include "base/os/local_socket.hpp"
#include "supervisor/remote_supervisor.hpp"
#include "supervisor/server.hpp"
#include "supervisor/wire.hpp"

namespace harrier::supervisor {
namespace {

/// A group that is gone gives nothing.
void add_groups_of_service(const link::ImportedSetup& imported, User& user) {
  if (!imported.primary_group.empty()) user.gid = find_group(imported.primary_group).value_or(user.gid);
  for (const std::string& name : imported.groups) {
    if (const std::optional<GroupId> group = find_group(name)) user.groups.push_back(*group);
  }
}

std::optional<User> find_job_user(const link::Assignment& assignment) {
  const link::JobSettings& settings = assignment.settings;
  std::optional<User> user = settings.user.empty() ? std::nullopt : find_user(settings.user);
  if (user) add_groups_of_service(assignment.imported, *user);
  if (!user || settings.groups_of.empty() || settings.groups_of == settings.user) return user;
  if (const std::optional<User> model = find_user(settings.groups_of))
    user->groups.insert(user->groups.end(), model->groups.begin(), model->groups.end());
  return user;
}

}  // namespace

SupervisorProcess::SupervisorProcess(const Loop& loop, const link::Assignment& assignment)
    : loop_(loop), user_(find_job_user(assignment)) {
  std::string failure;
  if (!user_ && !assignment.settings.user.empty()) {
    failure = fmt::format("the job user '{}' no longer exists", assignment.settings.user);
    constexpr UserId nobodys_id = 65534;
    user_ = User{.name = "nobody", .uid = nobodys_id, .gid = nobodys_id};
  }
  for (const std::string& name : assignment.grants.groups) {
    const std::optional<GroupId> group = find_group(name);
    if (!group) failure = fmt::format("the group '{}' no longer exists", name);
    if (group && user_) user_->groups.push_back(*group);
  }
  std::pair<Fd, Fd> ends = make_socket_pair(true);
  process_ = std::make_unique<Process>(Process::split_off(loop, std::move(ends.second), [&](Fd channel) {
    return supervise(std::move(channel), assignment, user_, failure);
  }));
  channel_ = std::make_unique<Channel>(std::move(ends.first));
}

std::unique_ptr<link::Supervisor> SupervisorProcess::give_up_privileges() {
  const Message greeting = channel_->await_greeting();
  if (!greeting.files.empty()) executors::enter_view(greeting.files);
  if (user_ && user_->uid != 0) drop_privileges(*user_);
  return make_remote_supervisor(loop_, channel_.get(), parse_json(greeting.words.at(0), "the greeting"));
}

}  // namespace harrier::supervisor
