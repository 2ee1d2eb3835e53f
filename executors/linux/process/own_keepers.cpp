#include "executors/host.hpp"
#include "executors/linux/process/host_executor.hpp"

namespace harrier::executors {

std::unique_ptr<Executor> make_host_executor(const Loop& loop, HostOptions options) {
  const Graces graces = options.graces;
  return make_host_executor(loop, std::make_unique<Keepers>(loop, std::move(options)), graces);
}

std::unique_ptr<Executor> make_host_executor(const Loop& loop, std::optional<User> user) {
  return make_host_executor(loop, HostOptions{.user = std::move(user)});
}

// A keeper is a fork, or the step helper.
std::optional<int> run_as_helper(std::span<char*> /*arguments*/) {
  return std::nullopt;
}

}  // namespace harrier::executors
