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

/// Left to the engine, it would stay, and lead the next job that names it to this one's folder.
Task<> create_if_bound(JobEngine* engine, const Json* mount) {
  const Json& options = json_object(*mount, "VolumeOptions");
  const Json& driver = json_object(options, "DriverConfig");
  const std::string device = json_string(json_object(driver, "Options"), "device");
  if (engine->passthrough.host_path(device) == device) co_return;
  Json request{{"Name", json_string(*mount, "Source")}, {"Driver", json_string(driver, "Name")}};
  request["DriverOpts"] = json_object(driver, "Options");
  request["Labels"] = json_object(options, "Labels");
  co_await create_named(engine, ItemKind::volume, "", std::move(request));
}

Task<> translate_volumes(JobEngine* engine, Json* host) {
  EngineView* view = &engine->view();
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
    co_await create_if_bound(engine, &mount);
    const std::string name = co_await view->use(ItemKind::volume, source);
    set_field(mount, "Source", name);
  }
}

/// The engine's DNS knows a container as NAME and as NAME.NETWORK, but by the engine's names. Aliases give it the
/// job's.
void add_aliases(Json& endpoint, const std::string& network, const std::string& name, bool has_suffix) {
  const std::string shown_network = without_suffixes(network);
  std::vector<std::string> aliases = json_strings(endpoint, "Aliases");
  std::vector<std::string> added;
  if (has_suffix) added.push_back(name);
  if (shown_network != network) {
    for (const std::string& alias : aliases) {
      if (!alias.ends_with('.' + shown_network)) added.push_back(alias + '.' + shown_network);
    }
    if (!name.empty()) added.push_back(name + '.' + shown_network);
  }
  if (added.empty()) return;
  for (const std::string& alias : added) {
    if (std::ranges::count(aliases, alias) == 0) aliases.push_back(alias);
  }
  if (!endpoint.is_object()) endpoint = Json::object();
  set_field(endpoint, "Aliases", aliases);
}

void add_aliases_everywhere(Json& request, const std::string& name, bool has_suffix) {
  const std::string mode = json_string(json_object(request, "HostConfig"), "NetworkMode");
  if (is_standard_network(mode) && json_object(json_object(request, "NetworkingConfig"), "EndpointsConfig").empty())
    return;
  Json& endpoints = object_field(object_field(request, "NetworkingConfig"), "EndpointsConfig");
  if (endpoints.empty()) endpoints[mode] = Json::object();
  for (const auto& each : endpoints.items()) {
    if (!is_standard_network(each.key())) add_aliases(each.value(), each.key(), name, has_suffix);
  }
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
  add_aliases_everywhere(container->request, name, false);
  Json reply;
  try {
    reply = co_await post_container(engine, container, name);
    co_return reply;
  } catch (const EngineRefusal& refusal) {
    if (name.empty() || !is_about_taken_name(refusal)) throw;
  }
  add_aliases_everywhere(container->request, name, true);
  reply = co_await post_container(engine, container, with_suffix(name, engine->id()));
  co_return reply;
}

/// The engine takes an alias only as a container joins a network.
Task<> reconnect_with_alias(JobEngine* engine, std::string id, std::string name) {
  const Json details = co_await engine->engine().get("/containers/" + id + "/json");
  const Json& networks = json_object(json_object(details, "NetworkSettings"), "Networks");
  for (auto each = networks.begin(); each != networks.end(); ++each) {
    if (is_standard_network(each.key()) || std::ranges::count(json_strings(*each, "Aliases"), name) != 0) continue;
    Json request{{"Container", id}, {"EndpointConfig", Json::object()}};
    for (const char* key : {"Aliases", "Links", "IPAMConfig", "DriverOpts"})
      request["EndpointConfig"][key] = json_member(*each, key);
    add_aliases(request["EndpointConfig"], each.key(), name, true);
    const std::string path = "/networks/" + percent_encode(each.key());
    co_await engine->engine().post(path + "/disconnect", dump_json(request));
    co_await engine->engine().post(path + "/connect", dump_json(request));
  }
  co_await engine->published().after_change();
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

}  // namespace

bool is_about_taken_name(const EngineRefusal& refusal) {
  return contains(refusal.what(), "already in use") || contains(refusal.what(), "already exists") ||
         contains(refusal.what(), "already used");
}

Task<Json> create_container(JobEngine* engine, NewContainer container) {
  EngineView* view = &engine->view();
  Json* request = &container.request;
  co_await translate_volumes(engine, &object_field(*request, "HostConfig"));
  const std::vector<std::string> denied = admit_container(*engine, container);
  if (container.is_of_step && engine->keeps_deployments()) co_await view->announce();
  co_await translate_containers(view, &object_field(*request, "HostConfig"));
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
  co_await reconnect_with_alias(engine, std::move(id), std::move(name));
}

Task<> translate_connection(JobEngine* engine, std::string network, Json* request) {
  const SeenItem container = co_await engine->view().find(ItemKind::container, json_string(*request, "Container"));
  set_field(*request, "Container", container.id);
  if (is_standard_network(network)) co_return;
  Json* endpoint = &object_field(*request, "EndpointConfig");
  add_aliases(*endpoint, network, container.shown_name, container.name != container.shown_name);
  co_await translate_list(&engine->view(), endpoint, "Links");
}

}  // namespace harrier::container
