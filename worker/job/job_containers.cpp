#include "worker/job/job_containers.hpp"

#include <algorithm>

#include "base/net/proxy.hpp"
#include "base/text/command_line.hpp"
#include "container/requests/create_request.hpp"
#include "executors/docker/docker_executor.hpp"
#include "executors/hooks/hooks_executor.hpp"
#include "protocol/runner/registration.hpp"
#include "worker/log/transcript.hpp"
#include "worker/resources/job_engine.hpp"

namespace harrier::worker {
namespace {

using executors::ContainerSpec;
using workflow::Object;
using workflow::Value;

std::vector<std::string> strings_of(const Value& list) {
  std::vector<std::string> strings;
  for (const Value& item : list.array()) {
    if (!item.to_string().empty()) strings.push_back(item.to_string());
  }
  return strings;
}

/// Zero unless the job's server is a hub on this machine's loopback.
int local_hub_port(const protocol::JobMessage& message) {
  const std::optional<Url> url = Url::parse(message.ticket.run_service_url);
  return url && url->host == "127.0.0.1" ? static_cast<int>(parse_integer(url->effective_port()).value_or(0)) : 0;
}

void add_proxy_variables(const JobEnvironment& job, StringMap& environment) {
  StringMap proxies;
  ProxySettings::from_environment(job.host_variables()).export_to(proxies);
  environment.merge(proxies);
  environment["GITHUB_ACTIONS"] = "true";
  environment.try_emplace("CI", "true");
}

}  // namespace

executors::Report report_to(StepLog& log, executors::OutputSink* sink) {
  return {[&log](std::string_view line) { log.write(line); }, sink, [&log](std::string_view text) { log.error(text); }};
}

JobContainers::JobContainers(const Loop& loop, const JobInputs* job, JobContexts* contexts,
                             const JobEnvironment* environment, container::JobEngine* engine,
                             link::Supervisor* supervisor, const NodeFinder* host_node, HostScripts* scripts,
                             Masker* masker)
    : loop_(loop),
      job_(*job),
      contexts_(*contexts),
      environment_(*environment),
      engine_(*engine),
      supervisor_(*supervisor),
      host_node_(*host_node),
      scripts_(*scripts),
      masker_(*masker),
      hook_(engine->settings().hooks) {
  if (hook_.empty() && job_.message.flag("DistributedTask.AllowRunnerContainerHooks"))
    hook_ = environment_.host_variable("ACTIONS_RUNNER_CONTAINER_HOOKS");
}

std::string JobContainers::image_for(std::string_view name) const {
  return container::rewrite_image(name, engine_.settings().rewrites);
}

ContainerSpec JobContainers::read_spec(const Value& definition) const {
  const std::string image = (definition.is_object() ? definition["image"] : definition).to_string();
  if (container::without_scheme(image).empty()) return {};
  ContainerSpec spec{.image = image_for(image),
                     .options = definition["options"].to_string(),
                     .ports = strings_of(definition["ports"]),
                     .volumes = strings_of(definition["volumes"])};
  std::string options = spec.options;
  std::ranges::replace_if(options, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  spec.option_words = split_arguments(options);
  for (const auto& [name, value] : definition["env"].object()) spec.environment[name] = value.to_string();

  const std::string registry = container::ImageName::parse(spec.image).registry;
  // A login is only for the registry that the workflow named.
  if (registry == container::ImageName::parse(image).registry)
    spec.credentials = {definition["credentials"]["username"].to_string(),
                        definition["credentials"]["password"].to_string()};
  const bool is_githubs = iequals(registry, "ghcr.io") || iequals(registry, "containers.pkg.github.com");
  if (spec.credentials.empty() && is_githubs && protocol::GitHubUrl::parse(job_.assignment.github_url).hosted)
    spec.credentials = {Value(contexts_.github())["actor"].string(), Value(contexts_.github())["token"].string()};
  if (!spec.credentials.password.empty()) masker_.add_value(spec.credentials.password);
  return spec;
}

void JobContainers::evaluate(StepLog& log) {
  const workflow::Scope scope = contexts_.scope();
  ContainerSpec own = read_spec(workflow::evaluate(job_.message.container, scope));
  if (own.image.empty()) own = read_spec(engine_.settings().default_image);
  if (!own.image.empty()) {
    mount_job_folders(job_container_.emplace(std::move(own)));
  } else if (is_switched_on(environment_.host_variable("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER"))) {
    throw Error("This runner takes only jobs that have a `container:` (ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER is set).");
  }
  const Value services = workflow::evaluate(job_.message.services, scope);
  for (const auto& [name, definition] : services.object()) {
    ContainerSpec service = read_spec(definition);
    if (service.image.empty()) {
      log.write(fmt::format("The service '{}' will not be started because the container definition has an empty image.",
                            name));
      continue;
    }
    service.alias = name;
    if (job_.message.flag("actions_service_container_command")) {
      service.entrypoint = definition["entrypoint"].to_string();
      service.arguments = split_arguments(trim_right(definition["command"].to_string()));
    }
    if (!uses_hooks()) follow_command_in_options(service);
    add_proxy_variables(environment_, service.environment);
    services_.push_back(std::move(service));
  }
}

/// The official runner pastes the options into `docker create`, so people end them with an image and its arguments.
void JobContainers::follow_command_in_options(ContainerSpec& service) const {
  const std::vector<std::string> command = container::take_command(service.option_words);
  if (command.empty()) return;
  const std::string image = image_for(command.front());
  if (container::ImageName::parse(image).registry != container::ImageName::parse(service.image).registry)
    service.credentials = {};
  service.image = image;
  service.arguments.insert(service.arguments.begin(), command.begin() + 1, command.end());
}

void JobContainers::mount_job_folders(ContainerSpec& spec) {
  const JobFolders& folders = job_.folders;
  make_directories(folders.actions);
  // One by one: the work folder itself is closed to all but the job's user, which a container's user is not.
  paths_.add(folders.work.string(), "/__w");
  paths_.add(folders.temp.string(), "/__w/_temp");
  for (const fs::path& folder : {folders.repository_folder, folders.temp, folders.actions, folders.tool_cache})
    spec.mounts.push_back({folder.string(), paths_.to_container(folder.string())});
  for (const auto& [folder, inside] : {std::pair(folders.container_home, "/github/home"),
                                       std::pair(folders.event_file.parent_path(), "/github/workflow")}) {
    make_directories(folder, 0777);
    spec.mounts.push_back({folder.string(), inside});
    paths_.add(folder.string(), inside);
  }
  std::error_code ignored;
  // The worker and the container's user both write there.
  for (const fs::path& folder : {folders.temp, folders.command_files}) fs::permissions(folder, fs::perms::all, ignored);
  if (uses_hooks()) open_folders_to_all();
  // The tool cache has links into it.
  if (const fs::path shared = job_.assignment.settings.shared_tool_cache; is_folder(shared))
    spec.mounts.push_back({fs::absolute(shared).string(), fs::absolute(shared).string(), true,
                           uses_hooks() ? "" : environment_.tool_overlay()});

  std::vector<NodeRuntime> programs;
  for (const fs::path& program : engine_.settings().node) programs.push_back({0, program});
  std::ranges::copy(host_node_.programs(), std::back_inserter(programs));
  const ContainerNode& node = node_.emplace(programs, job_.assignment.spool_folder / link::node_launcher_folder);
  if (node.needs_launcher()) supervisor_.install_node_launcher();
  std::ranges::copy(node.mounts(), std::back_inserter(spec.mounts));
  spec.environment["HOME"] = "/github/home";
  spec.directory = paths_.to_container(folders.workspace.string());
  equip(spec, paths_);
}

void JobContainers::equip(ContainerSpec& spec, const container::PathMap& paths) const {
  const fs::path& proxy = engine_.passthrough.proxy_socket;
  if (!proxy.empty()) spec.mounts.push_back({proxy.string(), "/var/run/docker.sock"});
  spec.mounts.insert(spec.mounts.end(), environment_.container_mounts().begin(), environment_.container_mounts().end());
  for (const auto& [name, value] : environment_.container_variables())
    spec.environment.try_emplace(name, paths.to_container(value));
  const link::Assignment& pool = job_.assignment;
  for (const executors::PoolMount& mount : pool.confinement.mounts)
    spec.mounts.push_back({(uses_hooks() ? mount.source : mount.path).string(), mount.path.string(), mount.read_only});
  spec.environment.insert(pool.grants.variables.begin(), pool.grants.variables.end());
  // The hook makes its own containers, so the lease can reach them only as variables.
  if (uses_hooks()) environment_.lease().set_variables(devices::View::whole_host, spec.environment);
  add_proxy_variables(environment_, spec.environment);
}

/// Whatever earlier jobs left in the workspace must be the container's user's to change.
Task<> JobContainers::lend_files_to(std::optional<FileOwner> owner) const {
  if (owner && owner->user == 0) co_return;
  if (!owner || !job_.placement.is_privileged) co_return open_folders_to_all();
  std::vector<std::string> entries{job_.folders.repository_folder.filename().string(),
                                   job_.folders.tools.filename().string()};
  co_await supervisor_.lend_files(std::move(entries), *owner);
}

void JobContainers::open_folders_to_all() const {
  // Nothing above them would keep the host's other users out.
  if (job_.folders.is_imported) return;
  std::error_code ignored;
  for (const fs::path& folder : {job_.folders.tools, job_.folders.repository_folder, job_.folders.workspace})
    fs::permissions(folder, fs::perms::all, ignored);
}

executors::ContainerExecutor& JobContainers::executor() {
  if (executor_) return *executor_;
  executor_ = uses_hooks()
                  ? executors::make_hooks_executor(std::bind_front(&HostScripts::run_with_input, &scripts_, hook_),
                                                   job_.folders.temp / "_runner_hook_responses")
                  : executors::make_docker_executor(
                        loop_, {.engine = &engine_,
                                .helper = step_helper_of(job_, &supervisor_),
                                .workspace = job_.folders.workspace,
                                .home_of_steps = environment_.host_variable("HOME"),
                                .scratch_folder = job_.folders.work,
                                .hub_port = local_hub_port(job_.message),
                                .on_secret = [this](std::string_view secret) { masker_.add_value(secret); },
                                .open_transcript = std::bind_front(make_transcript, &masker_),
                                .on_container_user = std::bind_front(&JobContainers::lend_files_to, this)});
  return *executor_;
}

Task<> JobContainers::start(StepRun* run, StepOutput* output) {
  contexts_.write_event_file();
  Task<int> starting =
      output->follow(run, [this, run](executors::OutputSink* sink) { return start_with(report_to(run->log, sink)); });
  co_await std::move(starting);
}

Task<int> JobContainers::start_with(executors::Report report) {
  const executors::StartedContainers started = co_await executor().start(job_container_, services_, std::move(report));
  Object own{{"network", started.job.network}};
  if (job_container_) own.set("id", started.job.id);
  Object services;
  for (std::size_t at = 0; at < services_.size(); ++at) {
    const executors::StartedContainer& service = started.services[at];
    services.set(services_[at].alias, Object{{"id", service.id},
                                             {"ports", workflow::object_of_strings(service.ports)},
                                             {"network", service.network}});
  }
  is_running_ = true;
  contexts_.set_containers(std::move(own), std::move(services));
  co_return 0;
}

Task<> JobContainers::stop(StepRun* run, StepOutput* output, bool for_now) {
  is_held_ = for_now && is_running_ && !uses_hooks();
  Task<int> stopping = output->follow(run, [this, run](executors::OutputSink* sink) {
    return is_held_ ? leave_running(report_to(run->log, sink)) : stop_with(report_to(run->log, sink));
  });
  co_await std::move(stopping);
}

Task<int> JobContainers::leave_running(executors::Report report) {
  try {
    co_await executor().show_service_logs(report);
  } catch (const Error& error) {
    report.say(fmt::format("##[warning]{}", error.what()));
  }
  report.say("The containers run on while the job is held.");
  co_return 0;
}

Task<> JobContainers::stop_held(StepLog* log) {
  if (!std::exchange(is_held_, false)) co_return;
  Task<int> stopping = stop_with(report_to(*log, nullptr));
  co_await std::move(stopping);
}

Task<int> JobContainers::stop_with(executors::Report report) {
  is_running_ = false;
  try {
    co_await executor().stop(report);
  } catch (const Error& error) {
    // Whatever the engine still has is tried again at the job's end.
    if (uses_hooks()) throw;
    report.say(fmt::format("##[warning]{}", error.what()));
  }
  co_return 0;
}

Task<NodeRuntime> JobContainers::find_node(int major) {
  return node_->find(major, &executor());
}

}  // namespace harrier::worker
