#include "base/text/json.hpp"
#include "executors/docker/docker_containers.hpp"
#include "executors/docker/docker_executor.hpp"
#include "executors/linux/helper/helper_executor.hpp"

namespace harrier::executors {

Task<> give_back_through_engine(container::JobEngine* engine, StepHelper helper, fs::path folder) {
  // The helper is static, so any image will do.
  const ContainerSpec spec{.image = engine->host().noted_use().value_or(""),
                           .option_words = {"--user=0:0", "--network=none"},
                           .mounts = {{helper.folder, std::string(helper_mount), true}, {folder, "/__w"}},
                           .entrypoint = std::string(helper_program),
                           .arguments = {"give-back", "/__w"}};
  if (spec.image.empty()) co_return;
  helper.install();
  container::Say ignore = [](std::string_view) {};
  Json request = create_request_for(spec, ContainerRole::service, "", *engine, folder);
  request["Client"].erase("Platform");
  const std::string id =
      co_await create_container(engine, std::move(request), ContainerRole::service, std::move(ignore));
  co_await start_container(engine, id);
  const std::optional<int> exit_code =
      co_await with_timeout(engine->engine().wait_for_exit(id), std::chrono::minutes(10));
  co_await engine->engine().remove_container(id);
  if (exit_code != 0)
    throw Error("Not all of the files that containers left in {} could be given back to the runner's user.",
                folder.string());
}

}  // namespace harrier::executors
