#include "container/view/creation.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "container/requests/request_fields.hpp"
#include "container/view/published_ports.hpp"

namespace harrier::container {
namespace {

/// For NAME[:MORE] in a list of containers.
Task<> translate_list(EngineView* view, Json* holder, std::string field) {
  std::vector<std::string> entries = json_strings(*holder, field);
  if (entries.empty()) co_return;
  for (std::string& entry : entries) {
    const std::string name = entry.substr(0, entry.find(':'));
    const SeenItem other = co_await view->find(ItemKind::container, name);
    if (other.name == name) continue;
    // A link's alias is its name unless it has one.
    const bool needs_alias = field == "Links" && entry == name;
    entry = other.name + (needs_alias ? ':' + name : entry.substr(name.size()));
  }
  set_field(*holder, field, entries);
}

Task<> translate_containers(EngineView* view, Json* host) {
  co_await translate_list(view, host, "Links");
  co_await translate_list(view, host, "VolumesFrom");
  constexpr std::string_view prefix = "container:";
  const std::vector<std::string> fields{"NetworkMode", "PidMode", "IpcMode"};
  for (const std::string& field : fields) {
    const std::string mode = json_string(*host, field);
    if (!mode.starts_with(prefix)) continue;
    const std::string id = co_await view->container_id(mode.substr(prefix.size()));
    set_field(*host, field, std::string(prefix) + id);
  }
}

Task<> translate_networks(EngineView* view, Json* request) {
  const std::string mode = json_string(json_object(*request, "HostConfig"), "NetworkMode");
  const std::string network = co_await view->use(ItemKind::network, mode);
  if (network != mode) set_field(object_field(*request, "HostConfig"), "NetworkMode", network);
  const Json asked = json_object(json_object(*request, "NetworkingConfig"), "EndpointsConfig");
  if (asked.empty()) co_return;
  Json endpoints = Json::object();
  for (auto each = asked.begin(); each != asked.end(); ++each) {
    std::string name = network;
    if (each.key() != mode) name = co_await view->use(ItemKind::network, each.key());
    endpoints[name] = each.value();
    co_await translate_list(view, &endpoints[name], "Links");
  }
  set_field(object_field(*request, "NetworkingConfig"), "EndpointsConfig", std::move(endpoints));
}

Task<> translate_volumes(EngineView* view, Json* host) {
  std::vector<std::string> binds = json_strings(*host, "Binds");
  for (std::string& bind : binds) {
    const std::string source = bind.substr(0, bind.find(':'));
    if (source.empty() || source == bind || contains(source, "/")) continue;
    const std::string name = co_await view->use(ItemKind::volume, source);
    bind.replace(0, source.size(), name);
  }
  if (!binds.empty()) set_field(*host, "Binds", binds);
  if (json_array(*host, "Mounts").empty()) co_return;
  for (Json& mount : array_field(*host, "Mounts")) {
    const std::string source = json_string(mount, "Source");
    if (json_string(mount, "Type") != "volume" || source.empty()) continue;
    const std::string name = co_await view->use(ItemKind::volume, source);
    set_field(mount, "Source", name);
  }
}

/// The engine's DNS knows a container only by the engine's name for it, and by its aliases.
void add_alias(Json& endpoint, const std::string& name) {
  if (!endpoint.is_object()) endpoint = Json::object();
  if (std::ranges::count(json_strings(endpoint, "Aliases"), name) == 0)
    array_field(endpoint, "Aliases").push_back(name);
}

void add_alias_everywhere(Json& request, const std::string& name) {
  const std::string mode = json_string(json_object(request, "HostConfig"), "NetworkMode");
  Json& endpoints = object_field(object_field(request, "NetworkingConfig"), "EndpointsConfig");
  if (endpoints.empty() && !is_standard_network(mode)) endpoints[mode] = Json::object();
  for (const auto& each : endpoints.items()) {
    if (!is_standard_network(each.key())) add_alias(each.value(), name);
  }
}

/// Podman says so with status 500.
bool is_about_taken_name(const EngineRefusal& refusal) {
  return contains(refusal.what(), "already in use") || contains(refusal.what(), "already exists") ||
         contains(refusal.what(), "already used");
}

/// As the engine would if the job were alone.
Task<> refuse_if_seen(EngineView* view, std::string name) {
  const std::vector<SeenItem> containers = co_await view->survey(ItemKind::container);
  for (const SeenItem& container : containers) {
    if (!view->reaches(container) || container.shown_name != name) continue;
    throw EngineRefusal(409, fmt::format(R"(Conflict. The container name "/{}" is already in use by container "{}". )"
                                         "You have to remove (or rename) that container to be able to reuse that name.",
                                         name, container.id));
  }
}

Task<Json> post_container(JobEngine* engine, const NewContainer* container, std::string name) {
  QueryPairs query;
  if (!name.empty()) query.emplace_back("name", std::move(name));
  if (!container->platform.empty()) query.emplace_back("platform", container->platform);
  return engine->engine().post(with_query(container->api_version + "/containers/create", query),
                               dump_json(container->request));
}

Task<Json> post_under_free_name(JobEngine* engine, NewContainer* container) {
  const std::string name = container->name.substr(container->name.starts_with('/') ? 1 : 0);
  if (!name.empty()) co_await refuse_if_seen(&engine->view(), name);
  Json reply;
  try {
    reply = co_await post_container(engine, container, name);
    co_return reply;
  } catch (const EngineRefusal& refusal) {
    if (name.empty() || !is_about_taken_name(refusal)) throw;
  }
  add_alias_everywhere(container->request, name);
  reply = co_await post_container(engine, container, with_suffix(name, engine->id()));
  co_return reply;
}

/// Returns what it asked for and does not get.
std::vector<std::string> admit_container(JobEngine& engine, NewContainer& container) {
  Json& request = container.request;
  const Json& asked = json_object(request, "HostConfig");
  // `docker run --rm` in the foreground deploys nothing.
  bool stays = container.is_of_step && engine.keeps_deployments() &&
               !(json_bool(asked, "AutoRemove") && json_bool(request, "AttachStdout"));
  const std::string policy = json_string(json_object(asked, "RestartPolicy"), "Name");
  std::vector<std::string> denied =
      engine.passthrough.apply(request, container.devices, stays && !policy.empty() && policy != "no");
  const Json& given = json_object(request, "HostConfig");
  const bool has_devices = !json_array(given, "Devices").empty() || !json_array(given, "DeviceRequests").empty();
  if (stays && has_devices && !engine.passthrough.lease.devices.empty()) {
    denied.emplace_back("This container ends with the job, since the job's devices then go to another.");
    stays = false;
  }
  engine.add_labels(request, stays);
  if (!stays) engine.published().admit(request);
  return denied;
}

class NamedCreation {
 public:
  NamedCreation(JobEngine* engine, ItemKind kind, const std::string& api_version, Json request)
      : engine_(*engine),
        view_(engine->view()),
        kind_(kind),
        path_(api_version + '/' + plural_of(kind) + "/create"),
        name_(json_string(request, "Name")),
        request_(std::move(request)) {
    engine_.add_labels(request_, engine_.keeps_deployments());
  }

  Task<Json> run() {
    const std::vector<SeenItem> items = co_await view_.survey(kind_);
    const SeenItem* seen = view_.pick(items, name_);
    Json reply;
    // The engine then says that the network exists, or hands out the volume.
    if (seen != nullptr && seen->shown_name == name_ && (kind_ == ItemKind::volume || view_.lists(*seen))) {
      reply = co_await post_as(seen->name);
      co_return reply;
    }
    const bool is_of_compose = json_object(request_, "Labels").contains("com.docker.compose.project");
    if (!is_of_compose || engine_.keeps_deployments()) co_await view_.announce();
    // Jobs of one workflow bring a project up at the same moment, so only a deployment tries for the plain name.
    const bool is_free = std::ranges::count(items, name_, &Item::name) == 0;
    std::exception_ptr overlap;
    try {
      if (name_.empty() || (is_free && (!is_of_compose || engine_.keeps_deployments())))
        reply = co_await post_plainly();
      if (reply.is_null()) reply = co_await post_as(with_suffix(name_, engine_.id()));
    } catch (const EngineRefusal& refusal) {
      if (is_of_compose || !(contains(refusal.what(), "overlaps") || contains(refusal.what(), "subnet"))) throw;
      overlap = std::current_exception();
    }
    if (overlap) reply = co_await share_namesake(overlap);
    co_return reply;
  }

 private:
  Task<Json> post_as(std::string name) {
    set_field(request_, "Name", name);
    request_["Labels"][std::string(name_label)] = name;
    Json reply = co_await engine_.engine().post(path_, dump_json(request_));
    view_.note(kind_, json_string(reply, "Name", name));
    co_return reply;
  }

  /// Null if a neighbour has just taken the name.
  Task<Json> post_plainly() {
    Json reply;
    if (kind_ == ItemKind::network) set_field(request_, "CheckDuplicate", true);
    try {
      reply = co_await post_as(name_);
    } catch (const EngineRefusal& refusal) {
      if (!is_about_taken_name(refusal) || contains(refusal.what(), "subnet")) throw;
      co_return Json();
    }
    if (kind_ == ItemKind::volume)
      co_return json_string(json_object(reply, "Labels"), job_label) == engine_.id() ? reply : Json();
    // Before version 25, Docker lets two that ask at once both have it.
    const std::vector<Item> networks = co_await list_items(&engine_.engine(), kind_);
    if (std::ranges::count(networks, name_, &Item::name) < 2) co_return reply;
    co_await engine_.engine().remove("/networks/" + json_string(reply, "Id"));
    co_return Json();
  }

  /// No two networks can have one subnet, so jobs that ask for the same name and subnet share one, as kind's do.
  Task<Json> share_namesake(std::exception_ptr overlap) {
    const std::vector<SeenItem> items = co_await view_.survey(kind_);
    const auto namesake = std::ranges::find(items, name_, &SeenItem::shown_name);
    if (kind_ != ItemKind::network || namesake == items.end()) std::rethrow_exception(overlap);
    co_await view_.adopt(*namesake);
    Json reply{{"Id", namesake->id}, {"Warning", ""}};
    co_return reply;
  }

  JobEngine& engine_;
  EngineView& view_;
  ItemKind kind_;
  std::string path_;
  std::string name_;
  Json request_;
};

}  // namespace

Task<Json> create_container(JobEngine* engine, NewContainer container) {
  EngineView* view = &engine->view();
  Json* request = &container.request;
  const std::vector<std::string> denied = admit_container(*engine, container);
  if (container.is_of_step && engine->keeps_deployments()) co_await view->announce();
  co_await translate_containers(view, &object_field(*request, "HostConfig"));
  co_await translate_volumes(view, &object_field(*request, "HostConfig"));
  co_await translate_networks(view, request);
  Json reply = co_await post_under_free_name(engine, &container);
  view->note(ItemKind::container, json_string(reply, "Id"));
  engine->host().note_use(json_string(*request, "Image"));
  for (const std::string& line : denied) array_field(reply, "Warnings").push_back(line);
  co_return reply;
}

Task<> rename_container(JobEngine* engine, std::string id, std::string name) {
  if (name.starts_with('/')) name.erase(0, 1);
  co_await refuse_if_seen(&engine->view(), name);
  const std::string path = "/containers/" + id + "/rename?name=";
  try {
    co_await engine->engine().post(path + percent_encode(name));
    co_return;
  } catch (const EngineRefusal& refusal) {
    if (!is_about_taken_name(refusal)) throw;
  }
  co_await engine->engine().post(path + percent_encode(with_suffix(name, engine->id())));
}

Task<Json> create_named(JobEngine* engine, ItemKind kind, std::string api_version, Json request) {
  if (kind == ItemKind::volume && !json_object(request, "DriverOpts").empty())
    engine->passthrough.move_driver_options(object_field(request, "DriverOpts"));
  NamedCreation creation(engine, kind, api_version, std::move(request));
  Json reply = co_await creation.run();
  co_return reply;
}

Task<> translate_connection(JobEngine* engine, std::string network, Json* request) {
  const SeenItem container = co_await engine->view().find(ItemKind::container, json_string(*request, "Container"));
  set_field(*request, "Container", container.id);
  if (is_standard_network(network)) co_return;
  Json* endpoint = &object_field(*request, "EndpointConfig");
  if (container.name != container.shown_name) add_alias(*endpoint, container.shown_name);
  co_await translate_list(&engine->view(), endpoint, "Links");
}

}  // namespace harrier::container
