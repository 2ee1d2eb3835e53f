#include "worker/actions/docker_action.hpp"

#include "base/text/command_line.hpp"

namespace harrier::worker {
namespace {

using executors::ContainerSpec;
using workflow::DockerAction;

bool names_a_dockerfile(std::string_view image) {
  const std::string name = fs::path(image).filename().string();
  return !istarts_with(image, "docker://") && (istarts_with(name, "Dockerfile.") || iends_with(name, "Dockerfile"));
}

ContainerSpec image_of(const StepNode& node, const JobContainers& containers) {
  const std::string& image = node.runs<DockerAction>()->image;
  if (!names_a_dockerfile(image)) {
    return {.image = containers.image_for(image),
            .may_be_built_by_job = node.step.reference.kind == workflow::ActionReference::Kind::local};
  }
  ContainerSpec spec{.dockerfile = (node.action_folder / image).lexically_normal()};
  if (!is_file(spec.dockerfile)) throw Error("File not found: '{}'", spec.dockerfile.string());
  return spec;
}

void set_command(const StepRun& run, const DockerAction& action, const workflow::Scope& scope, ContainerSpec& spec) {
  spec.entrypoint = run.stage == Stage::pre     ? action.pre_entrypoint
                    : run.stage == Stage::post  ? action.post_entrypoint
                    : action.entrypoint.empty() ? run.inputs["entrypoint"].string()
                                                : action.entrypoint;
  // The official runner trims its whole command line, and with it the newline of a folded `args: >`.
  spec.arguments = action.args.is_null() ? split_arguments(trim_right(run.inputs["args"].string()))
                                         : workflow::evaluate_strings(action.args, scope);
}

Task<> pull_ahead(executors::ContainerExecutor* executor, ContainerSpec action, container::Say say) {
  try {
    co_await executor->provide_image(std::move(action), std::move(say));
  } catch (const Error&) {
    // Its own step tries again, and says why.
  }
}

}  // namespace

ContainerSpec prepare_docker_action(StepRun& run, const JobContainers& containers) {
  const JobInputs& job = run.job;
  const DockerAction& action = *run.node->runs<DockerAction>();
  ContainerSpec spec = image_of(*run.node, containers);

  make_directories(job.folders.container_home, 0777);
  run.paths = {};
  for (const auto& [folder, inside] :
       {std::pair(job.folders.temp, "/github/runner_temp"), std::pair(job.folders.container_home, "/github/home"),
        std::pair(job.folders.event_file.parent_path(), "/github/workflow"),
        std::pair(job.folders.command_files, "/github/file_commands"),
        std::pair(job.folders.workspace, "/github/workspace")}) {
    spec.mounts.push_back({folder.string(), inside});
    run.paths.add(folder.string(), inside);
  }
  spec.directory = "/github/workspace";

  workflow::Scope scope = run.scope();
  scope.contexts["inputs"] = run.inputs;
  set_command(run, action, scope, spec);
  spec.environment = run.process_environment(StepRun::ProcessKind::docker_action, input_variables(run));
  for (const auto& [name, value] : workflow::evaluate_string_map(action.env, scope))
    spec.environment.try_emplace(name, run.paths.to_container(value));
  spec.environment["HOME"] = "/github/home";
  containers.equip(spec, run.paths);
  return spec;
}

std::string image_step_name(const StepNode& action) {
  const std::string& image = action.runs<DockerAction>()->image;
  return names_a_dockerfile(image) ? "Build " + action.reference_text()
                                   : fmt::format("Pull {}", container::without_scheme(image));
}

Task<> provide_action_images(JobContainers* containers, StepLog* log, std::vector<const StepNode*> actions) {
  const Loop loop = co_await current_loop;
  const container::Say say = report_to(*log, nullptr).say;
  std::vector<ContainerSpec> images;
  for (const StepNode* action : actions) {
    if (images.empty() || !names_a_dockerfile(action->runs<DockerAction>()->image))
      images.push_back(image_of(*action, *containers));
  }
  TaskGroup pulls(loop);
  pulls.spawn(containers->executor().provide_image(images.front(), say));
  for (std::size_t at = 1; at < images.size(); ++at) pulls.spawn(pull_ahead(&containers->executor(), images[at], say));
  co_await pulls.join();
}

}  // namespace harrier::worker
