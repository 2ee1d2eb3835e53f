#include "container/proxy/routes.hpp"

#include <algorithm>

#include "container/names.hpp"
#include "container/proxy/listings.hpp"
#include "container/proxy/prunes.hpp"
#include "container/requests/create_request.hpp"
#include "container/requests/device_variables.hpp"
#include "container/requests/request_fields.hpp"
#include "container/view/creation.hpp"
#include "container/view/published_ports.hpp"

namespace harrier::container {
namespace {

bool is_any(const ApiCall& call, std::initializer_list<std::string_view> patterns) {
  return std::ranges::any_of(patterns, [&call](std::string_view pattern) { return call.is(pattern); });
}

bool starts_container(const ApiCall& call) {
  return is_any(call, {"POST containers/*/start", "POST containers/*/restart"});
}

bool stops_container(const ApiCall& call) {
  return is_any(call, {"POST containers/*/stop", "POST containers/*/kill", "DELETE containers/*"});
}

bool makes_image(const ApiCall& call) {
  return is_any(call, {"POST build", "POST session", "POST grpc", "POST commit"});
}

ItemKind named_kind_of(const ApiCall& call) {
  return call.part(0) == "networks" ? ItemKind::network : ItemKind::volume;
}

/// These add the proxies of their own configuration, which the job's user may not share with the operator.
bool is_from_dockers_client(const ApiCall& call) {
  const std::string agent = to_lower(call.field("User-Agent"));
  return contains(agent, "docker-client") || contains(agent, "compose");
}

Json parsed_answer(const ApiAnswer& answer) {
  return parse_json(answer.body, "the engine's reply");
}

void refuse_podmans_own(const ApiCall& call) {
  if (is_any(call, {"* libpod/containers/**", "* libpod/pods/**", "* libpod/networks/**", "* libpod/volumes/**",
                    "* libpod/system/**", "* libpod/events", "* libpod/play/**", "* libpod/kube/**"}))
    throw Error("A job can use only Docker's API of Podman; use the `docker` client.");
}

}  // namespace

Routes::Way Routes::way_of(const ApiCall& call) const {
  if (is_any(call, {"GET events", "GET containers/*/stats"})) return Way::by_lines;
  if (call.is("POST containers/*/wait") && engine_.published().has_any()) return Way::by_lines;
  const bool is_answered =
      starts_container(call) || stops_container(call) ||
      (call.is("POST containers/*/exec") && !engine_.passthrough.lease.hidden_nodes.empty()) ||
      is_any(call, {"GET containers/json", "POST containers/create", "POST */prune", "GET containers/*/json",
                    "POST containers/*/rename", "* networks/**", "* volumes/**", "GET info", "GET system/df"});
  return is_answered ? Way::answered : Way::as_it_is;
}

std::string Routes::shown(std::string_view text) const {
  return engine_.passthrough.show_jobs_paths(without_suffixes(text));
}

Task<> Routes::translate(ApiCall* call) {
  refuse_podmans_own(*call);
  if (makes_image(*call)) co_await engine_.view().announce();
  if (call->is("* containers/*/**")) {
    const std::string id = co_await engine_.view().container_id(call->part(1));
    call->set_part(1, id);
  } else if (call->is("POST commit")) {
    const std::string id = co_await engine_.view().container_id(call->parameter("container"));
    call->set_parameter("container", id);
  } else if (call->is("POST build")) {
    co_await translate_build(call);
  } else if (call->is("POST images/create")) {
    rewrite_pull(*call);
  }
}

Task<> Routes::translate_build(ApiCall* call) {
  const std::string network = co_await engine_.view().use(ItemKind::network, call->parameter("networkmode"));
  call->set_parameter("networkmode", network);
  for (const auto& [name, value] : engine_.builds.parameters(call->target())) call->set_parameter(name, value);
  if (engine_.proxies().empty() || !is_from_dockers_client(*call)) co_return;
  Json arguments = engine_.proxies();
  const Json own = try_parse_json(call->parameter("buildargs")).value_or(Json());
  if (own.is_object()) arguments.update(own);
  call->set_parameter("buildargs", dump_json(arguments));
}

void Routes::rewrite_pull(ApiCall& call) const {
  const std::string tag = call.parameter("tag");
  std::string image = call.parameter("fromImage");
  if (image.empty()) return;
  if (!tag.empty()) image += (contains(tag, ":") ? '@' : ':') + tag;
  const std::string other = rewrite_image(image, engine_.settings().rewrites);
  if (other == image) return;
  call.set_parameter("fromImage", ImageName::parse(other).repository);
  call.set_parameter("tag", ImageName::parse(other).wanted());
  // That login is for another registry.
  call.drop_field("X-Registry-Auth");
}

Task<std::string> Routes::show_line(const ApiCall* call, std::string line) {
  if (call->is("POST containers/*/wait")) co_await engine_.published().after_change();
  if (!call->is("GET events")) co_return without_suffixes(line);
  const Json event = try_parse_json(line).value_or(Json());
  const StringMap attributes = json_string_map(json_object(event, "Actor"), "Attributes");
  Claims claims;
  const bool may_be_deployed = engine_.view().standing_of(attributes, claims) == Standing::deployed;
  if (may_be_deployed) claims = co_await Claims::read(&engine_.engine());
  co_return shows_event(engine_.view(), claims, event) ? without_suffixes(line) : std::string();
}

Task<ApiAnswer> Routes::ask_engine(const ApiCall* call, std::string body) {
  EngineRequest request{.method = call->method(), .path = call->target(), .body = std::move(body)};
  const std::unique_ptr<EngineReply> reply = co_await engine_.engine().open(std::move(request));
  ApiAnswer answer{.status = reply->status()};
  answer.body = co_await reply->read_rest();
  co_return answer;
}

Task<ApiAnswer> Routes::answer(ApiCall call, std::string body) {
  ApiAnswer answer;
  if (call.is("POST */create")) {
    answer = co_await create(std::move(call), std::move(body));
  } else if (call.part(0) == "containers") {
    answer = co_await answer_about_containers(std::move(call), std::move(body));
  } else if (call.part(0) == "networks" || call.part(0) == "volumes") {
    answer = co_await answer_about_named(std::move(call), std::move(body));
  } else if (call.is("POST */prune")) {
    const Json reply = co_await prune_shared(&engine_, std::move(call));
    answer.body = dump_json(reply);
  } else {
    answer = co_await ask_engine(&call);
    Json fields = parsed_answer(answer);
    Task<> narrowing = (call.is("GET info") ? narrow_info : narrow_disk_usage)(&engine_.view(), &fields);
    co_await std::move(narrowing);
    answer.body = dump_json(fields);
  }
  answer.body = shown(answer.body);
  co_return answer;
}

std::vector<fs::path> Routes::mountable_folders() const {
  std::vector<fs::path> folders = own_folders_;
  for (const PrivateFolder& folder : engine_.passthrough.private_folders) folders.push_back(folder.path);
  return folders;
}

Task<ApiAnswer> Routes::create(ApiCall call, std::string body) {
  Json request = parse_json(body.empty() ? "{}" : body, "the request");
  Json reply;
  if (call.part(0) == "containers") {
    enforce_policy(engine_.settings(), request, mountable_folders());
    set_field(request, "Image", rewrite_image(json_string(request, "Image"), engine_.settings().rewrites));
    if (is_from_dockers_client(call)) offer_variables(request, engine_.proxies());
    NewContainer container{.name = call.parameter("name"),
                           .platform = call.parameter("platform"),
                           .api_version = call.version(),
                           .is_of_step = true};
    container.request = std::move(request);
    reply = co_await create_container(&engine_, std::move(container));
  } else {
    enforce_volume_policy(engine_.settings(), request, mountable_folders());
    reply = co_await create_named(&engine_, named_kind_of(call), call.version(), std::move(request));
  }
  ApiAnswer answer{201, dump_json(reply)};
  co_return answer;
}

Task<ApiAnswer> Routes::answer_about_containers(ApiCall call, std::string body) {
  ApiAnswer answer;
  if (call.is("GET containers/json") || call.is("POST containers/prune")) {
    Task<Json> asking =
        call.method() == "GET" ? list_containers(&engine_, call) : prune(&engine_, ItemKind::container, call);
    const Json reply = co_await std::move(asking);
    answer.body = dump_json(reply);
    co_return answer;
  }
  if (call.is("DELETE containers/*")) {
    const SeenItem container = co_await engine_.view().find(ItemKind::container, call.part(1));
    engine_.view().note_anonymous_volumes(container);
  }
  co_await translate(&call);
  if (call.is("POST containers/*/rename")) {
    co_await rename_container(&engine_, call.part(1), call.parameter("name"));
    answer.status = 204;
    co_return answer;
  }
  if (call.is("POST containers/*/exec")) {
    Task<std::string> renumbering = keep_exec_to_lease(call.part(1), body);
    body = co_await std::move(renumbering);
  }
  answer = co_await ask_engine(&call, std::move(body));
  if (starts_container(call)) co_await engine_.published().after_start(call.part(1));
  if (stops_container(call)) co_await engine_.published().after_change();
  if (call.method() == "GET" && engine_.published().has_any()) {
    // Otherwise it keeps the engine's order, which scripts that grep rely on.
    if (Json details = parsed_answer(answer); show_asked_ports(details)) answer.body = dump_json(details);
  }
  co_return answer;
}

/// A privileged container sees every device, and so counts them as the host does.
Task<std::string> Routes::keep_exec_to_lease(std::string id, std::string body) {
  if (!contains(body, "_VISIBLE_DEVICES")) co_return body;
  const Json details = co_await engine_.engine().get("/containers/" + id + "/json");
  if (!json_bool(json_object(details, "HostConfig"), "Privileged")) co_return body;
  Json request = parse_json(body, "the request");
  StringMap variables;
  for (const std::string& entry : json_strings(request, "Env")) {
    if (const auto pair = split_once(entry, "=")) variables[std::string(pair->first)] = pair->second;
  }
  renumber_step_variables(variables, engine_.passthrough.lease, engine_.passthrough.steps_view);
  for (const auto& [name, value] : variables) set_variable(request, name, value);
  co_return dump_json(request);
}

Task<ApiAnswer> Routes::answer_about_named(ApiCall call, std::string body) {
  const ItemKind kind = named_kind_of(call);
  ApiAnswer answer;
  if (call.is("GET *") || call.is("POST */prune")) {
    Task<Json> asking = (call.method() == "GET" ? list_named : prune)(&engine_, kind, call);
    const Json reply = co_await std::move(asking);
    answer.body = dump_json(reply);
    co_return answer;
  }
  if (call.is("DELETE */*")) {
    answer = co_await remove_named(std::move(call));
    co_return answer;
  }
  if (call.is("POST networks/*/connect")) co_await engine_.view().use(kind, call.part(1));
  const SeenItem item = co_await engine_.view().find(kind, call.part(1));
  call.set_part(1, item.id);
  if (call.is("POST networks/*/*")) {
    Json request = parse_json(body, "the request");
    co_await translate_connection(&engine_, item.name, &request);
    body = dump_json(request);
  }
  answer = co_await ask_engine(&call, std::move(body));
  if (call.is("GET networks/*")) {
    Json network = parsed_answer(answer);
    co_await narrow_network(&engine_.view(), &network);
    answer.body = dump_json(network);
  }
  // The engine publishes a container's ports anew when its way out changes.
  if (call.is("POST networks/*/*")) co_await engine_.published().after_change();
  co_return answer;
}

Task<ApiAnswer> Routes::remove_named(ApiCall call) {
  const ItemKind kind = named_kind_of(call);
  EngineView& view = engine_.view();
  ApiAnswer answer{.status = 204};
  const std::vector<SeenItem> items = co_await view.survey(kind);
  const std::string force = to_lower(call.parameter("force"));
  if (view.pick(items, call.part(1)) == nullptr && (force == "1" || force == "true")) co_return answer;
  const SeenItem item = co_await view.find(kind, call.part(1));
  const Claims claims = co_await Claims::read(&engine_.engine());
  if (item.standing == Standing::neighbours || claims.is_claimed(item, engine_.id())) {
    // Another job still uses it.
    view.hide(item);
    co_return answer;
  }
  call.set_part(1, item.id);
  answer = co_await ask_engine(&call);
  co_return answer;
}

}  // namespace harrier::container
