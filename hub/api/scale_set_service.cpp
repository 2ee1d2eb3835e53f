// Runner scale sets: their registry, and the queue that tells each one of its jobs.
#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"
#include "hub/api/jit_config.hpp"
#include "hub/api/services.hpp"

namespace harrier::hub {
namespace {

constexpr std::size_t most_events_in_message = 50;

/// A scale set's session.
struct SetQueue {
  enum class Told { available, assigned, started };

  Session session;
  std::string owner;
  /// What it has been told of each job that it knows, by the job's request id.
  std::map<std::int64_t, std::pair<std::shared_ptr<Job>, Told>> jobs;
  /// Sent again until it is deleted or passed.
  Json message;
};

Json event_of(const char* type, const Job& job) {
  const auto [owner, repository] =
      split_once(job.run->repository, "/").value_or(std::pair<std::string_view, std::string_view>());
  return {{"messageType", type},
          {"runnerRequestId", job.serial()},
          {"jobId", job.id},
          {"ownerName", owner},
          {"repositoryName", repository},
          {"jobDisplayName", job.plan->display_name},
          {"workflowRunId", job.run->id},
          {"requestLabels", job.plan->labels},
          {"runnerId", job.runner_name.empty() ? 0 : job.runner_id},
          {"runnerName", job.runner_name}};
}

/// What has become of the jobs that the session knows.
Json news_of(SetQueue& queue, std::int64_t set) {
  using Told = SetQueue::Told;
  Json events = Json::array();
  for (auto next = queue.jobs.begin(); next != queue.jobs.end() && events.size() + 3 <= most_events_in_message;) {
    auto& [job, told] = next->second;
    const bool is_own = job->scale_set == set;
    if (is_own && told == Told::available) events.push_back(event_of("JobAssigned", *job));
    if (is_own && told != Told::started && !job->runner_name.empty()) events.push_back(event_of("JobStarted", *job));
    if (is_own) told = job->runner_name.empty() ? Told::assigned : Told::started;
    const bool is_over = !is_own || job->state == Job::State::finished;
    if (is_over && told != Told::available) {
      events.push_back(event_of("JobCompleted", *job));
      const bool was_given_up = !is_own || job->conclusion == planner::Conclusion::cancelled;
      events.back()["result"] = was_given_up                                      ? "canceled"
                                : job->conclusion == planner::Conclusion::success ? "succeeded"
                                                                                  : "failed";
    }
    next = is_over ? queue.jobs.erase(next) : std::next(next);
  }
  return events;
}

class ScaleSetService {
 public:
  explicit ScaleSetService(const HubParts& hub) : hub_(hub) {}

  Reply find_group(const Call& call) {
    hub_.tenant_scope(call);
    Json found = Json::array();
    std::int64_t id = 0;
    for (const std::string& name : hub_.runners.groups()) {
      if (++id; iequals(name, call.query("groupName")))
        found.push_back({{"id", id}, {"name", name}, {"size", 0}, {"isDefaultGroup", id == 1}});
    }
    return list_reply(found);
  }

  Reply find(const Call& call) {
    const ScaleSet* set =
        named(hub_.tenant_scope(call), parse_integer(call.query("runnerGroupId")).value_or(0), call.query("name"));
    return list_reply(set == nullptr ? Json::array() : Json::array({describe(*set)}));
  }

  Reply read(const Call& call) { return json_reply(describe(set_of(call))); }
  Reply create(const Call& call) { return store(call, {.scope = hub_.tenant_scope(call, true)}); }
  Reply update(const Call& call) { return store(call, set_of(call)); }

  Reply remove(const Call& call) {
    const std::int64_t id = set_of(call).id;
    queues_.erase(id);
    hub_.runners.remove_scale_set(id);
    hub_.scheduler.scale_set_removed(id);
    return empty_reply(204);
  }

  Reply open_session(const Call& call) {
    const ScaleSet& set = set_of(call);
    if (const std::shared_ptr<SetQueue> other = live_queue(set.id)) {
      throw pipelines_refusal(409, "RunnerScaleSetSessionConflictException",
                              fmt::format("The scale set {} already has a session, of {}.", set.name, other->owner));
    }
    const auto queue = std::make_shared<SetQueue>(
        SetQueue{.session = {.id = make_uuid()}, .owner = json_string(call.json(), "ownerName")});
    for (const std::shared_ptr<Job>& job : hub_.scheduler.jobs_of_set(set.id))
      queue->jobs[job->serial()] = {job, SetQueue::Told::assigned};
    queues_[set.id] = queue;
    return describe_session(call, set, *queue);
  }

  Reply refresh_session(const Call& call) { return describe_session(call, set_of(call), *session_of(call)); }

  Reply close_session(const Call& call) {
    session_of(call);
    queues_.erase(set_of(call).id);
    hub_.scheduler.jobs_changed.notify_all();
    return empty_reply(204);
  }

  Task<> poll(Call* call) {
    const std::shared_ptr<SetQueue> queue = queue_of(*call);
    const OpenPoll open_poll(std::shared_ptr<Session>(queue, &queue->session), hub_.options.session_time);
    if (parse_integer(call->query("lastMessageId")) == queue->session.last_message) queue->message = nullptr;
    Task<bool> waiting = race(await_message(call, queue), call->exchange->client_gone());
    co_await std::move(waiting);
    Reply reply = queue->message.is_null() ? empty_reply(202) : json_reply(queue->message);
    co_await call->exchange->reply(std::move(reply));
  }

  Reply delete_message(const Call& call) {
    const std::shared_ptr<SetQueue> queue = queue_of(call);
    if (parse_integer(call.part("message")) == queue->session.last_message) queue->message = nullptr;
    return empty_reply(204);
  }

  Reply acquire(const Call& call) {
    const std::shared_ptr<SetQueue> queue = queue_of(call);
    const Json ids = try_parse_json(call.body).value_or(Json());
    if (!ids.is_array()) throw pipelines_refusal(400, "ArgumentException", "The body must be an array of request ids.");
    Json won = Json::array();
    for (const Json& id : ids) {
      const auto known = queue->jobs.find(parse_integer(json_text(id)).value_or(0));
      if (known != queue->jobs.end() && hub_.scheduler.assign(known->second.first, set_id_of(call))) won.push_back(id);
    }
    return list_reply(won);
  }

  Task<> generate_jit_config(Call* call) {
    call->body = co_await call->exchange->read_body(Router::max_body_bytes);
    set_of(*call);
    const RsaNumbers key = co_await generate_runner_key();
    Reply reply = register_runner(*call, key);
    co_await call->exchange->reply(std::move(reply));
  }

 private:
  static std::int64_t set_id_of(const Call& call) { return parse_integer(call.part("set")).value_or(0); }

  const ScaleSet* named(const std::string& scope, std::int64_t group, const std::string& name) const {
    for (const auto& [id, set] : hub_.runners.scale_sets()) {
      if (set.scope == scope && set.group_id == group && iequals(set.name, name)) return &set;
    }
    return nullptr;
  }

  const ScaleSet& set_of(const Call& call) const {
    const std::string scope = hub_.tenant_scope(call, true);
    const auto found = hub_.runners.scale_sets().find(set_id_of(call));
    if (found == hub_.runners.scale_sets().end() || found->second.scope != scope)
      throw pipelines_refusal(404, "RunnerScaleSetNotFoundException", "No such scale set.");
    return found->second;
  }

  std::shared_ptr<SetQueue> live_queue(std::int64_t set) const {
    const auto found = queues_.find(set);
    return found != queues_.end() && found->second->session.is_live() ? found->second : nullptr;
  }

  std::shared_ptr<SetQueue> session_of(const Call& call) const {
    std::shared_ptr<SetQueue> queue = live_queue(set_of(call).id);
    if (!queue || queue->session.id != call.part("session"))
      throw pipelines_refusal(404, "RunnerScaleSetSessionNotFoundException", "The session is unknown or has expired.");
    return queue;
  }

  std::shared_ptr<SetQueue> queue_of(const Call& call) const {
    std::shared_ptr<SetQueue> queue = live_queue(set_id_of(call));
    if (!queue ||
        json_string(hub_.identity.verify(TokenKind::queue, call.credential("Bearer")), "session") != queue->session.id)
      throw pipelines_refusal(401, "UnauthorizedRequestException", "This call needs a session's queue token.");
    return queue;
  }

  Reply store(const Call& call, ScaleSet set) {
    const Json request = call.json();
    set.name = json_string(request, "name", set.name);
    set.group_id = json_integer(request, "runnerGroupId", set.group_id);
    if (!json_array(request, "labels").empty()) set.labels = decode_labels(json_array(request, "labels"));
    if (set.labels.empty()) set.labels[set.name] = "system";
    if (!hub_.runners.has_group(set.group_id))
      throw pipelines_refusal(404, "TaskAgentPoolNotFoundException", "No such runner group.");
    if (const std::string fault = fault_in_name_or_labels(set); !fault.empty())
      throw pipelines_refusal(400, "ArgumentException", fault);
    if (const ScaleSet* namesake = named(set.scope, set.group_id, set.name);
        namesake != nullptr && namesake->id != set.id)
      throw pipelines_refusal(409, "RunnerScaleSetExistsException", "The group has a scale set of that name.");
    return json_reply(describe(hub_.runners.store_scale_set(std::move(set))));
  }

  Reply register_runner(const Call& call, const RsaNumbers& key) {
    const ScaleSet& set = set_of(call);
    const Json request = call.json();
    Runner runner = jit_runner(json_string(request, "name"), key, call.origin());
    runner.scope = set.scope;
    runner.group_id = set.group_id;
    runner.labels = set.labels;
    runner.scale_set = set.id;
    if (const std::string fault = fault_of(runner); !fault.empty())
      throw pipelines_refusal(400, "ArgumentException", fault);
    if (hub_.runners.find_by_name(set.scope, runner.name) != nullptr)
      throw pipelines_refusal(409, "AgentExistsException",
                              fmt::format("A runner named {} already exists.", runner.name));
    const Runner& stored = hub_.runners.store(std::move(runner));
    return json_reply({{"runner", {{"id", stored.id}, {"name", stored.name}, {"runnerScaleSetId", set.id}}},
                       {"encodedJITConfig", encode_jit_config(hub_, stored, key, call.origin(),
                                                              json_string(request, "workFolder", "_work"))}});
  }

  Task<> await_message(const Call* call, std::shared_ptr<SetQueue> queue) {
    const std::int64_t set = set_id_of(*call);
    const std::int64_t capacity = parse_integer(call->header("X-ScaleSetMaxCapacity")).value_or(0);
    const SteadyClock::time_point until = SteadyClock::now() + hub_.options.poll_time;
    while (queue->message.is_null() && live_queue(set) == queue && SteadyClock::now() < until) {
      Json events = news_of(*queue, set);
      std::int64_t room = capacity - std::ssize(hub_.scheduler.jobs_of_set(set));
      for (const std::shared_ptr<Job>& job : hub_.scheduler.jobs_open_to(hub_.runners.scale_sets().at(set))) {
        if (--room < 0 || events.size() >= most_events_in_message) break;
        queue->jobs[job->serial()] = {job, SetQueue::Told::available};
        events.push_back(event_of("JobAvailable", *job));
      }
      if (events.empty()) {
        const Duration rest = std::chrono::ceil<Duration>(until - SteadyClock::now());
        co_await hub_.scheduler.jobs_changed.wait_for(rest);
        continue;
      }
      queue->message = {{"messageId", ++queue->session.last_message},
                        {"messageType", "RunnerScaleSetJobMessages"},
                        {"body", dump_json(events)},
                        {"statistics", statistics_of(hub_.runners.scale_sets().at(set))}};
    }
  }

  Json statistics_of(const ScaleSet& set) const {
    const std::vector<std::shared_ptr<Job>> jobs = hub_.scheduler.jobs_of_set(set.id);
    const auto running = std::ranges::count(jobs, Job::State::running, &Job::state);
    const auto runners =
        std::ranges::count_if(hub_.runners.all(), [&](const auto& entry) { return entry.second.scale_set == set.id; });
    return {{"totalAvailableJobs", hub_.scheduler.jobs_open_to(set).size()},
            {"totalAcquiredJobs", jobs.size()},
            {"totalAssignedJobs", jobs.size()},
            {"totalRunningJobs", running},
            {"totalRegisteredRunners", runners},
            {"totalBusyRunners", running},
            {"totalIdleRunners", runners - running}};
  }

  Json describe(const ScaleSet& set) const {
    Json fields{
        {"id", set.id}, {"name", set.name}, {"runnerGroupId", set.group_id}, {"statistics", statistics_of(set)}};
    for (const auto& [name, type] : set.labels) fields["labels"].push_back({{"type", "System"}, {"name", name}});
    return fields;
  }

  Reply describe_session(const Call& call, const ScaleSet& set, SetQueue& queue) const {
    queue.session.expires = SteadyClock::now() + hub_.options.session_time;
    return json_reply(
        {{"sessionId", queue.session.id},
         {"ownerName", queue.owner},
         {"runnerScaleSet", describe(set)},
         {"messageQueueUrl", fmt::format("{}/queues/{}/messages?api-version=6.0-preview", call.origin(), set.id)},
         {"messageQueueAccessToken",
          hub_.identity.issue(TokenKind::queue, {{"session", queue.session.id}}, hub_.options.token_time)},
         {"statistics", statistics_of(set)}});
  }

  HubParts hub_;
  /// By scale set.
  std::map<std::int64_t, std::shared_ptr<SetQueue>> queues_;
};

}  // namespace

void add_scale_set_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<ScaleSetService>(hub);
  const std::string sets = "/pipelines/_apis/runtime/runnerscalesets";
  router.add("GET", "/pipelines/_apis/runtime/runnergroups", service, &ScaleSetService::find_group);
  router.add("GET", sets, service, &ScaleSetService::find);
  router.add("POST", sets, service, &ScaleSetService::create);
  router.add("GET", sets + "/{set}", service, &ScaleSetService::read);
  router.add("PATCH", sets + "/{set}", service, &ScaleSetService::update);
  router.add("DELETE", sets + "/{set}", service, &ScaleSetService::remove);
  router.add("POST", sets + "/{set}/sessions", service, &ScaleSetService::open_session);
  router.add("PATCH", sets + "/{set}/sessions/{session}", service, &ScaleSetService::refresh_session);
  router.add("DELETE", sets + "/{set}/sessions/{session}", service, &ScaleSetService::close_session);
  router.add("POST", sets + "/{set}/acquirejobs", service, &ScaleSetService::acquire);
  router.add("POST", sets + "/{set}/generatejitconfig", service, &ScaleSetService::generate_jit_config);
  router.add("GET", "/queues/{set}/messages", service, &ScaleSetService::poll);
  router.add("DELETE", "/queues/{set}/messages/{message}", service, &ScaleSetService::delete_message);
}

}  // namespace harrier::hub
