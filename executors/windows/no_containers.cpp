// A job that asks for a container fails before it gets here.
#include "base/error.hpp"
#include "executors/docker/docker_executor.hpp"
#include "executors/helper_image.hpp"

namespace harrier::executors {
namespace {

[[noreturn]] void refuse_containers() {
  throw Error("Container operations are only supported on Linux runners");
}

}  // namespace

std::unique_ptr<ContainerExecutor> make_docker_executor(const Loop&, DockerOptions) {
  refuse_containers();
}
Task<> give_back_through_engine(container::JobEngine*, StepHelper, fs::path) {
  refuse_containers();
}
Fd install_helper(const fs::path&) {
  refuse_containers();
}
void install_launcher(const fs::path&) {
  refuse_containers();
}

}  // namespace harrier::executors
