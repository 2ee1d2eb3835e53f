#include "executors/docker/docker_executor.hpp"

#include <algorithm>
#include <set>

#include "base/crypto/crypto.hpp"
#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "container/engine/client_config.hpp"
#include "container/engine/network.hpp"
#include "container/images/images.hpp"
#include "container/requests/device_variables.hpp"
#include "container/requests/request_fields.hpp"
#include "container/view/published_ports.hpp"
#include "executors/docker/docker_containers.hpp"
#include "executors/docker/exec_executor.hpp"
#include "executors/linux/helper/helper_executor.hpp"

namespace harrier::executors {
namespace {

using container::Say;

class DockerExecutor final : public ContainerExecutor {
 public:
  DockerExecutor(const Loop& loop, DockerOptions options)
      : loop_(loop), options_(std::move(options)), job_engine_(*options_.engine) {}

  Task<StartedContainers> start(std::optional<ContainerSpec> job, std::vector<ContainerSpec> services,
                                Report report) override {
    co_await connect();
    const container::EngineFacts& facts = engine().facts();
    report.say(fmt::format("{} {} (API {})", facts.product, facts.version, facts.api_version));
    if (job) members_.push_back({with_helper(*job), ContainerRole::job});
    for (ContainerSpec& service : services) members_.push_back({std::move(service), ContainerRole::service});

    report.say("##[group]Pull images");
    TaskGroup tasks(loop_);
    // A faulty option is refused before a long pull.
    for (const Member& member : members_) request_for(member.spec, member.role);
    for (const Member& member : members_)
      tasks.spawn(pull(member.spec, request_for(member.spec, member.role), report.say));
    co_await tasks.join();
    report.say("##[endgroup]");

    network_ = co_await container::create_job_network(&job_engine_);
    for (Member& member : members_) co_await create_overlays(&member.spec);
    for (Member& member : members_) co_await launch(&member, report.say);
    co_await await_services(report.say, report.complain);
    StartedContainers started{.job = {.network = network_}};
    for (const Member& member : members_) {
      const StartedContainer one{member.id, network_, member.ports};
      if (member.role == ContainerRole::job) started.job = one;
      if (member.role == ContainerRole::service) started.services.push_back(one);
    }
    co_return started;
  }

  Task<> stop(Report report) override {
    if (steps_) co_await steps_->end_job();
    steps_.reset();
    std::list<Member> members = std::exchange(members_, {});
    TaskGroup removals(loop_);
    for (Member& member : members) {
      if (member.id.empty()) continue;
      co_await show_log_once(&member, report.say);
      report.say("Stop and remove container: " + (member.spec.alias.empty() ? member.spec.image : member.spec.alias));
    }
    for (const Member& member : members) {
      if (!member.id.empty()) removals.spawn(engine().remove_container(member.id));
    }
    co_await removals.join();
    co_await job_engine_.published().after_change();
    const std::vector<std::string> volumes = std::exchange(overlay_volumes_, {});
    for (const std::string& volume : volumes) co_await engine().remove("/volumes/" + volume);
    if (network_.empty()) co_return;
    report.say("Remove container network: " + network_);
    co_await engine().remove_network(std::exchange(network_, {}));
  }

  bool relays_loopback() const override { return has_helper_; }

  Task<> show_service_logs(Report report) override {
    for (Member& member : members_) co_await show_log_once(&member, report.say);
  }

  Task<int> run(StepCommand command, OutputSink* sink) override {
    if (!steps_) throw Error("The job's container is not running; see \"Initialize containers\".");
    const container::Passthrough& passthrough = job_engine_.passthrough;
    if (is_privileged_)
      container::renumber_step_variables(command.environment, passthrough.lease, passthrough.steps_view);
    return steps_->run(std::move(command), sink);
  }

  Task<> provide_image(ContainerSpec action, Say say) override {
    co_await connect();
    if (action.dockerfile.empty()) {
      co_await pull(action, Json(), say);
    } else if (!built_.contains(action.dockerfile)) {
      say(fmt::format("##[group]Build container for action use: '{}'.", action.dockerfile.string()));
      const bool is_local = is_within(action.dockerfile, options_.workspace);
      co_await build(action.dockerfile, is_local ? 1 : 3, say);
      say("##[endgroup]");
      // A step may change a local action between two uses.
      if (!is_local) built_.insert(action.dockerfile);
    }
  }

  Task<int> run_action(ContainerSpec action, Report report) override {
    co_await provide_image(action, report.say);
    if (!action.dockerfile.empty()) action.image = images_->name_for(action.dockerfile);
    const std::string id = co_await create_container(&job_engine_, request_for(action, ContainerRole::action),
                                                     ContainerRole::action, report.say);
    ActionRun running{.id = id, .sink = report.sink};
    Task<> following = finally(follow_action(&running), end_action(&running));
    co_await std::move(following);
    if (running.exit_code != 0) co_await remark_on_architecture(action.image, report.say);
    co_return running.exit_code.value();
  }

  Task<std::vector<std::string>> end_job() override {
    if (steps_) co_await steps_->end_job();
    co_return std::vector<std::string>();
  }

 private:
  struct Member {
    ContainerSpec spec;
    ContainerRole role;
    std::string id;
    StringMap ports;
    bool is_healthy = true;
    bool log_was_shown = false;
  };

  struct ActionRun {
    std::string id;
    OutputSink* sink;
    std::unique_ptr<container::EngineReply> output;
    std::optional<int> exit_code;
  };

  container::Engine& engine() { return job_engine_.engine(); }

  Task<> connect() {
    co_await job_engine_.connect();
    if (images_) co_return;
    const bool has_own_home = options_.home_of_steps != environment_variable("HOME");
    StringMap proxies = proxies_now();
    images_.emplace(&engine(), container::ImageOptions{.host = &job_engine_.host(),
                                                       .home_of_steps = has_own_home ? options_.home_of_steps : "",
                                                       .builder = options_.helper.folder,
                                                       .stall_limit = job_engine_.settings().pull_stall,
                                                       .on_secret = options_.on_secret,
                                                       .open_transcript = options_.open_transcript,
                                                       .proxies = std::move(proxies),
                                                       .platform = default_platform(job_engine_),
                                                       .build_limits = &job_engine_.builds,
                                                       .on_use = job_engine_.on_image_use});
  }

  /// Those of the steps' own configuration, else the operator's.
  StringMap proxies_now() const {
    StringMap proxies;
    if (options_.home_of_steps != environment_variable("HOME"))
      proxies = container::client_proxies({{"HOME", options_.home_of_steps}}, job_engine_.host().address());
    if (proxies.empty()) proxies = job_engine_.proxies();
    job_engine_.hide_passwords_of(proxies);
    return proxies;
  }

  ContainerSpec with_helper(ContainerSpec job) {
    job.entrypoint = "tail";
    job.arguments = {"-f", "/dev/null"};
    if (!job_engine_.settings().step_helper) return job;
    helper_socket_ = options_.helper.install();
    job.mounts.push_back({options_.helper.folder, std::string(helper_mount), true});
    return job;
  }

  Json request_for(const ContainerSpec& spec, ContainerRole role) const {
    Json request = create_request_for(spec, role, network_, job_engine_, options_.workspace);
    container::offer_variables(request, proxies_now());
    if (role == ContainerRole::job && options_.hub_port != 0 &&
        !contains(json_string(request["HostConfig"], "NetworkMode"), ":"))
      request["HostConfig"]["ExtraHosts"].push_back("hub.localhost:127.0.0.1");
    return request;
  }

  Task<> build(fs::path dockerfile, int attempts, Say say) {
    for (int attempt = 1;; ++attempt) {
      try {
        co_await images_->build(dockerfile, options_.scratch_folder, say);
        co_return;
      } catch (const Error& error) {
        if (attempt == attempts) throw;
        say(fmt::format("##[warning]The build starts again: {}", error.what()));
      }
      co_await sleep_for(std::chrono::seconds(2 * attempt));
    }
  }

  Task<> pull(const ContainerSpec& spec, const Json& request, Say say) {
    const Json& client = json_object(request, "Client");
    container::PullPolicy usual = job_engine_.settings().pull;
    if (spec.may_be_built_by_job && usual == container::PullPolicy::newer) usual = container::PullPolicy::missing;
    return images_->provide(
        {.name = spec.image,
         .policy = client.contains("Pull") ? container::parse_pull_policy(json_string(client, "Pull")) : usual,
         .platform = json_string(client, "Platform", default_platform(job_engine_)),
         .credentials = spec.credentials},
        std::move(say));
  }

  /// True if the image is for another architecture than the engine's.
  Task<bool> remark_on_architecture(std::string image, Say say) {
    const Json details = co_await images_->inspect(image);
    const std::string built_for = json_string(details, "Architecture");
    if (built_for.empty() || built_for == engine().facts().architecture) co_return false;
    say(fmt::format(
        "##[error]The image {} is built for {}, and this machine is {}. Use an image for this architecture or "
        "another runner, or install an emulator (qemu-user-static).",
        image, built_for, engine().facts().architecture));
    co_return true;
  }

  Task<> show_logs(std::string id, Say say) {
    try {
      const std::unique_ptr<container::Transcript> transcript = options_.open_transcript(say);
      const bool is_whole = co_await engine().show_logs(std::move(id), transcript.get());
      if (!is_whole) say("The rest of the container's log took too long to read.");
    } catch (const container::EngineRefusal& refusal) {
      say(fmt::format("##[warning]The container's log cannot be read: {}", refusal.what()));
    }
  }

  Task<> show_log_once(Member* member, Say say) {
    if (member->role != ContainerRole::service || member->id.empty() || std::exchange(member->log_was_shown, true))
      co_return;
    say("Print service container logs: " + member->spec.alias);
    co_await show_logs(member->id, say);
  }

  /// The engine mounts them, as volumes, since it may not see the worker's mounts.
  Task<> create_overlays(ContainerSpec* spec) {
    for (container::Mount& mount : spec->mounts) {
      if (mount.overlay.empty()) continue;
      mount.source = "harrier_overlay_" + make_uuid();
      Json request{{"Name", mount.source},
                   {"Driver", "local"},
                   {"DriverOpts", {{"type", "overlay"}, {"device", "overlay"}, {"o", mount.overlay}}}};
      job_engine_.add_labels(request);
      co_await engine().post("/volumes/create", dump_json(request));
      overlay_volumes_.push_back(mount.source);
    }
  }

  Task<> launch(Member* member, Say say) {
    const bool is_job = member->role == ContainerRole::job;
    say(is_job ? "Starting job container" : fmt::format("Starting {} service container", member->spec.alias));
    member->id = co_await create_container(&job_engine_, request_for(member->spec, member->role), member->role, say);
    std::string failure;
    try {
      co_await start_container(&job_engine_, member->id);
      const Json details = co_await engine().get("/containers/" + member->id + "/json");
      member->ports = published_ports(details);
      if (is_job) co_await enter(member->id, details, say);
      if (!is_job && !json_bool(json_object(details, "State"), "Running")) {
        say(fmt::format("##[warning]Docker container {} is not in running state.", member->id));
        co_await remark_on_architecture(member->spec.image, say);
      }
    } catch (const Error& error) {
      failure = error.what();
    }
    if (failure.empty()) co_return;
    member->log_was_shown = true;
    co_await show_logs(member->id, say);
    co_await remark_on_architecture(member->spec.image, say);
    throw Error(failure);
  }

  Task<> enter(std::string id, Json details, Say say) {
    is_privileged_ = json_bool(json_object(details, "HostConfig"), "Privileged");
    std::string complaint;
    if (job_engine_.settings().step_helper) {
      const bool has_hosts_network = json_string(json_object(details, "HostConfig"), "NetworkMode") == "host";
      auto helper = std::make_unique<HelperExecutor>(loop_, options_.graces);
      std::vector<int> ports{has_hosts_network ? 0 : options_.hub_port, job_engine_.cache_port};
      std::erase(ports, 0);
      try {
        co_await helper->start(&engine(), id, std::move(helper_socket_), std::move(ports));
      } catch (const Error& error) {
        complaint = error.what();
      }
      if (complaint.empty()) {
        const FileOwner user{helper->uid(), helper->gid()};
        steps_ = std::move(helper);
        has_helper_ = true;
        co_await announce_user(user);
        co_return;
      }
    }
    const Json now = co_await engine().get("/containers/" + id + "/json");
    if (!json_bool(json_object(now, "State"), "Running"))
      throw Error("The job's container stopped at once. Its image must be able to run `tail -f /dev/null`.");
    if (!complaint.empty())
      say(fmt::format("The step helper cannot run in this container ({}), so each step is an exec.", complaint));
    const std::string path = container::find_variable(json_object(details, "Config"), "PATH").value_or("");
    steps_ = make_exec_executor(&engine(), std::move(id), path, options_.graces);
    const std::string named = json_string(json_object(details, "Config"), "User");
    const std::string_view name = split(named, ':').front();
    std::optional<FileOwner> user;
    if (name.empty() || name == "root" || name == "0") user.emplace();
    co_await announce_user(user);
  }

  Task<> announce_user(std::optional<FileOwner> user) const {
    return options_.on_container_user(job_engine_.passthrough.engine_remaps_users ? std::nullopt : user);
  }

  Task<> await_health(Member* service) {
    service->is_healthy = co_await wait_until_healthy(&engine(), service->id, job_engine_.settings().health_timeout);
  }

  Task<> await_services(Say say, Say complain) {
    TaskGroup waits(loop_);
    for (Member& member : members_) {
      if (member.role == ContainerRole::service) waits.spawn(await_health(&member));
    }
    if (waits.size() == 0) co_return;
    say("Waiting for all services to be ready");
    co_await waits.join();
    for (Member& member : members_) {
      if (member.role == ContainerRole::service && member.is_healthy) say(member.spec.alias + " service is healthy.");
      if (member.is_healthy) continue;
      say(fmt::format("##[group]Service container {} failed.", member.spec.alias));
      member.log_was_shown = true;
      co_await show_logs(member.id, say);
      co_await remark_on_architecture(member.spec.image, say);
      complain("Failed to initialize container " + member.spec.image);
      say("##[endgroup]");
    }
    if (!std::ranges::all_of(members_, &Member::is_healthy)) throw Error("One or more containers failed to start.");
  }

  Task<> follow_action(ActionRun* action) {
    container::EngineRequest attaching{.method = "POST",
                                       .path = "/containers/" + action->id + "/attach?stream=1&stdout=1&stderr=1"};
    action->output = co_await engine().open(std::move(attaching));
    co_await start_container(&job_engine_, action->id);
    co_await pass_output(action->output.get(), action->sink);
    action->exit_code = co_await engine().wait_for_exit(action->id);
  }

  Task<> end_action(ActionRun* action) {
    try {
      bool ended = action->exit_code || !action->output;
      for (const auto& [name, grace] :
           {std::pair("SIGINT", options_.graces.interrupt), std::pair("SIGTERM", options_.graces.terminate)}) {
        if (ended) break;
        co_await engine().post("/containers/" + action->id + "/kill?signal=" + name);
        ended = co_await with_timeout(pass_output(action->output.get(), action->sink), grace);
      }
    } catch (const container::EngineRefusal&) {
      // It is not running.
    }
    co_await engine().remove_container(action->id);
  }

  Loop loop_;
  DockerOptions options_;
  container::JobEngine& job_engine_;
  std::optional<container::Images> images_;
  std::set<fs::path> built_;
  Fd helper_socket_;
  std::string network_;
  std::vector<std::string> overlay_volumes_;
  std::list<Member> members_;
  std::unique_ptr<Executor> steps_;
  /// Of the job's container.
  bool is_privileged_ = false;
  bool has_helper_ = false;
};

}  // namespace

std::unique_ptr<ContainerExecutor> make_docker_executor(const Loop& loop, DockerOptions options) {
  return std::make_unique<DockerExecutor>(loop, std::move(options));
}

}  // namespace harrier::executors
