#include <algorithm>
#include <cstdlib>

#include "base/log.hpp"
#include "base/net/proxy.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/unicode.hpp"
#include "cli/commands.hpp"
#include "cli/run/hub_flags.hpp"
#include "cli/run/run_checkout.hpp"
#include "cli/run/run_follower.hpp"
#include "cli/run/value_flags.hpp"
#include "daemon/embedded_daemon.hpp"
#include "hub/hub.hpp"
#include "hub/store/storage.hpp"
#include "planner/loaded_workflow.hpp"

namespace harrier::cli {
namespace {

constexpr int runners_for_labels = 8;

/// Reads called workflows from the checkout, and keeps them for the hub. Other repositories are the hub's business.
class RecordingSource : public planner::WorkflowSource {
 public:
  RecordingSource(const fs::path& root, StringMap& files) : folder_(root, {}), files_(files) {}

  std::optional<planner::WorkflowFile> read(const planner::WorkflowLocation& location) override {
    std::optional<planner::WorkflowFile> file = folder_.read(location);
    if (file) files_[location.path] = file->bytes;
    return file;
  }

 private:
  planner::FolderWorkflowSource folder_;
  StringMap& files_;
};

/// Git and curl would send even a loopback address to the proxy, which cannot reach this hub.
void keep_the_hub_from_proxies() {
  const ProxySettings proxies = ProxySettings::from_environment(current_environment());
  if (proxies.https.empty() || trim(proxies.bypass) == "*") return;
  const std::string hosts = join(split_list(proxies.bypass + ",hub.localhost,127.0.0.1"), ",");
  for (const char* name : {"no_proxy", "NO_PROXY"}) set_environment_variable(name, hosts);
}

/// Tells the embedded daemon which jobs wait for a runner.
class QueueWatcher {
 public:
  QueueWatcher(hub::Hub& hub, daemon::EmbeddedDaemon& daemon) : hub_(hub), daemon_(daemon) {}

  void operator()(const std::vector<hub::RunEvent>& events) {
    using Type = hub::RunEvent::Type;
    bool has_changed = false;
    for (const hub::RunEvent& event : events) {
      if (event.type != Type::job_queued && event.type != Type::job_started && event.type != Type::job_finished)
        continue;
      has_changed = true;
      queue_.erase(event.job);
      runners_.erase(event.job);
      if (event.type == Type::job_started) runners_[event.job] = event.runner;
      if (event.type != Type::job_queued) continue;
      if (!event.group.empty()) hub_.add_runner_group(event.group);
      queue_[event.job] = {.labels = event.labels, .group = event.group};
    }
    if (!has_changed) return;
    std::vector<daemon::RunnerDemand> demands;
    for (const auto& [job, demand] : queue_) demands.push_back(demand);
    std::set<std::string> busy;
    for (const auto& [job, runner] : runners_) busy.insert(runner);
    daemon_.set_queue(std::move(demands), std::move(busy));
  }

 private:
  hub::Hub& hub_;
  daemon::EmbeddedDaemon& daemon_;
  std::map<std::int64_t, daemon::RunnerDemand> queue_;
  /// By job, of those that run.
  std::map<std::int64_t, std::string> runners_;
};

class RunCommand final : public Command {
 public:
  explicit RunCommand(bool is_self_test) : is_self_test_(is_self_test) {}

  void declare(Arguments& arguments) override {
    arguments.positional("WORKFLOW", &workflow_file_, "The workflow file");
    arguments.option("--job", "ID", &submission_.jobs, "Run only this job, and those that it needs");
    arguments.option("--event", "NAME", &submission_.event,
                     "The event to fire (push, or the first trigger if there is no push)");
    arguments.option("--input", "NAME=VALUE", &inputs_, "An input of workflow_dispatch or workflow_call");
    arguments.option("--secret", "NAME=VALUE", &secrets_, "A secret");
    arguments.option("--var", "NAME=VALUE", &vars_, "A value of the vars context");
    arguments.option("--secret-file", "FILE", &secret_files_, "Secrets, as NAME=VALUE lines");
    arguments.option("--var-file", "FILE", &var_files_, "Values of the vars context, as NAME=VALUE lines");
    arguments.option("--event-path", "FILE", &event_file_, "The event's payload, as JSON");
    arguments.option("--label", "LABEL", &labels_, "Give the runners this label, instead of whatever the jobs ask for");
    arguments.option("--config", "FILE", &config_file_, "Run on the pools of this configuration");
    arguments.number("--devices", &devices_, 0, config::max_devices_in_lease,
                     "Lease this many accelerators to each job, and use no pool");
    arguments.option("--image", "FROM=TO", &images_, "Use another image wherever this one is named");
    actions_.declare(arguments);
    arguments.option("--hub", "URL", &hub_url_, "Submit to a standing hub, and run on its runners");
    arguments.option("--hub-token-file", "FILE", &token_file_,
                     "That hub's token (HARRIER_HUB_TOKEN, else STATE/hub/token)");
    arguments.option("--ca-file", "FILE", &ca_file_, "That hub's certificate authority (STATE/hub/ca.pem)");
  }

  Task<int> run(fs::path state_dir) override {
    set_default_log_level(LogLevel::warning);
    keep_freed_memory();
    state_dir_ = std::move(state_dir);
    check_flags();
    const Checkout checkout = co_await Checkout::find();
    read_workflow(checkout.root());

    const Loop loop = co_await current_loop;
    StopSignals signals(loop);
    signals_ = &signals;
    const hub::Storage storage(state_dir_ / "hub");
    const hub::TemporaryPath scratch = storage.temporary();
    Task<> preparing = take_snapshot(&checkout, scratch.path() / "snapshot");
    co_await unless_interrupted(std::move(preparing));
    Task<> running = hub_url_.empty() ? run_here() : run_on_standing_hub(scratch.path() / "push");
    co_await std::move(running);
    co_return succeeded_ ? 0 : 1;
  }

 private:
  void check_flags() {
    if (!hub_url_.empty() &&
        (!labels_.empty() || !config_file_.empty() || actions_.are_given() || devices_ >= 0 || !images_.empty())) {
      throw UsageError(
          "with --hub the runners and actions are that hub's: leave out --label, --config, --devices, --image, "
          "--feature and --actions");
    }
    if (hub_url_.empty() && (!token_file_.empty() || !ca_file_.empty())) {
      throw UsageError("--hub-token-file and --ca-file need --hub URL");
    }
    submission_.inputs = read_inputs(inputs_);
    submission_.secrets = read_values("--secret", secret_files_, secrets_);
    submission_.vars = read_values("--var", var_files_, vars_);
    if (!event_file_.empty()) submission_.payload = read_event_file(event_file_);
    const std::string user = environment_variable("USER");
    submission_.actor = user.empty() ? "harrier" : user;
    // Taken in any case, so that no step inherits it.
    access_.token = trim(take_environment_variable("HARRIER_HUB_TOKEN"));
    if (hub_url_.empty()) {
      choose_local_runners();
    } else {
      choose_hub_access();
    }
  }

  void choose_local_runners() {
    if (!config_file_.empty()) config_ = config::load_config(config_file_);
    const std::vector<std::string> labels = split_list(join(labels_, ","));
    for (const std::string& label : labels) {
      if (const auto fault = config::fault_in_label(label)) throw UsageError("--label: {}", *fault);
    }
    if (devices_ >= 0) {
      config_.pools.clear();
      config_.default_pool.devices = {.count = devices_,
                                      .visible_devices = config_.default_pool.devices.visible_devices};
    }
    for (const std::string& rule : images_) container::add_rewrite(rule, config_.default_pool.docker);
    if (!labels.empty() && config_.pools.empty()) {
      config::Pool& pool = config_.pools.emplace_back(config_.default_pool);
      pool.name = "local";
      pool.runners = runners_for_labels;
    }
    for (config::Pool& pool : config_.pools) {
      for (const std::string& rule : images_) container::add_rewrite(rule, pool.docker);
      pool.labels.insert(pool.labels.end(), labels.begin(), labels.end());
      if (!pool.runner_group.empty()) hub_options_.runner_groups.push_back(pool.runner_group);
    }
    hub_options_.folder = state_dir_ / "hub";
    hub_options_.wait_for_runners = config_.pools.empty();
    actions_.apply(hub_options_);
    keep_the_hub_from_proxies();
  }

  void choose_hub_access() {
    const std::optional<Url> url = Url::parse(hub_url_);
    if (!url || url->scheme != "https") throw UsageError("--hub takes the hub's URL, as in https://127.0.0.1:8470");
    access_.url = url->origin();
    const fs::path folder = state_dir_ / "hub";
    if (!token_file_.empty()) {
      access_.token = config::read_token_file(token_file_);
    } else if (access_.token.empty()) {
      if (!is_file(folder / "token")) {
        throw UsageError("--hub needs that hub's token: give --hub-token-file FILE, or set HARRIER_HUB_TOKEN");
      }
      access_.token = config::read_token_file(folder / "token");
    }
    access_.ca_pem =
        config::read_ca_file(ca_file_.empty() && is_file(folder / "ca.pem") ? folder / "ca.pem" : fs::path(ca_file_));
  }

  /// Checks it too, so that a faulty one is refused before anything starts.
  void read_workflow(const fs::path& root) {
    const std::string bytes = planner::read_workflow_file(workflow_file_);
    const fs::path given = absolute_path(workflow_file_);
    const fs::path file = fs::weakly_canonical(given.parent_path()) / given.filename();
    submission_.workflow = is_within(file, root) ? relative_to(file, root).generic_string() : workflow_file_;
    submission_.files[submission_.workflow] = bytes;
    RecordingSource source(root, submission_.files);
    planner::load_workflow(submission_.workflow, bytes, source);
  }

  Task<> take_snapshot(const Checkout* checkout, fs::path scratch) {
    const bool has_actions = std::ranges::any_of(submission_.files, [](const auto& file) {
      const std::string text = decode_text_file(file.second);
      return contains(text, "uses") || contains(to_lower(text), "server_url");
    });
    submission_.source = co_await checkout->snapshot(std::move(scratch), state_dir_, has_actions);
  }

  Task<> unless_interrupted(Task<> task) {
    Task<bool> racing = race(std::move(task), signals_->wait());
    const bool has_ended = co_await std::move(racing);
    if (!has_ended) throw Error("interrupted");
  }

  Task<> submit_and_follow(hub::RunClient* client, std::function<void(const std::vector<hub::RunEvent>&)> observe) {
    Task<> submitting = client->submit(submission_);
    co_await unless_interrupted(std::move(submitting));
    RunFollower follower(*client, *signals_, std::move(observe));
    succeeded_ = co_await follower.follow();
  }

  Task<> run_on_standing_hub(fs::path scratch) {
    const Loop loop = co_await current_loop;
    hub::RunClient client(loop, access_);
    Task<> pushing = client.push(&submission_.source, std::move(scratch));
    co_await unless_interrupted(std::move(pushing));
    Task<> following = submit_and_follow(&client, nullptr);
    co_await std::move(following);
  }

  Task<> run_here() {
    const Loop loop = co_await current_loop;
    hub::Hub hub(loop, hub_options_);
    access_ = {.url = hub.url(), .token = hub.admin_token(), .ca_pem = hub.ca_pem()};
    TaskGroup tasks(loop);
    // The daemon has a group of its own inside this one, so the hub is still up while cancelled jobs report to it.
    tasks.spawn(hub.serve());
    Task<> running = run_with_daemon(&hub);
    co_await tasks.run(std::move(running));
  }

  Task<> run_with_daemon(hub::Hub* hub) {
    const Loop loop = co_await current_loop;
    daemon::EmbeddedOptions options{.state_dir = state_dir_,
                                    .url = access_.url + "/local",
                                    .token = access_.token,
                                    .ca_pem = access_.ca_pem,
                                    .config = config_,
                                    .is_self_test = is_self_test_};
    daemon::EmbeddedDaemon daemon(loop, std::move(options));
    TaskGroup tasks(loop);
    tasks.spawn(daemon.run());
    Task<> running = run_on_local_runners(hub, &daemon);
    co_await tasks.run(std::move(running));
  }

  Task<> run_on_local_runners(hub::Hub* hub, daemon::EmbeddedDaemon* daemon) {
    const Loop loop = co_await current_loop;
    Task<> registering = daemon->wait_for_pools();
    co_await unless_interrupted(std::move(registering));
    hub::RunClient client(loop, access_);
    std::function<void(const std::vector<hub::RunEvent>&)> observe;
    if (daemon->makes_runners_on_demand()) observe = QueueWatcher(*hub, *daemon);
    co_await submit_and_follow(&client, std::move(observe));
  }

  bool is_self_test_;
  std::string workflow_file_;
  std::vector<std::string> inputs_;
  std::vector<std::string> secrets_;
  std::vector<std::string> vars_;
  std::vector<std::string> secret_files_;
  std::vector<std::string> var_files_;
  std::string event_file_;
  std::vector<std::string> labels_;
  std::string config_file_;
  /// Negative unless it is given.
  int devices_ = -1;
  std::vector<std::string> images_;
  ActionsFlags actions_;
  std::string hub_url_;
  std::string token_file_;
  std::string ca_file_;

  fs::path state_dir_;
  config::Config config_;
  hub::HubOptions hub_options_;
  hub::HubAccess access_;
  hub::Submission submission_;
  StopSignals* signals_ = nullptr;
  bool succeeded_ = false;
};

}  // namespace

std::unique_ptr<Command> make_run_command() {
  return std::make_unique<RunCommand>(false);
}

std::unique_ptr<Command> make_self_test_command() {
  return std::make_unique<RunCommand>(true);
}

}  // namespace harrier::cli
