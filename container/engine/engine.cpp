#include "container/engine/engine.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::container {
namespace {

using namespace std::chrono_literals;

/// Minor versions of API 1. Docker 20.10 speaks 41, and Podman 3 speaks 40.
constexpr std::int64_t oldest_api = 40;
constexpr std::int64_t newest_api = 47;
constexpr Duration greeting_limit = 20s;
/// Creating or removing a container of a large image on a busy disk takes minutes.
constexpr Duration call_limit = 5min;
constexpr Duration creation_grace = 10s;

std::int64_t minor_of(std::string_view version) {
  return version.starts_with("1.") ? parse_integer(version.substr(2)).value_or(0) : 0;
}

bool has_version(std::string_view path) {
  return path.starts_with("/v") && path.find_first_of("0123456789") == 2;
}

std::string refusal_in(const std::string& body) {
  const Json fields = try_parse_json(body).value_or(Json());
  return json_string(fields, "message", json_string(fields, "error", trim(body)));
}

Task<std::string> fetch_version(Fd connection) {
  EngineRequest request{.path = "/version"};
  const std::unique_ptr<EngineReply> reply = co_await EngineReply::fetch(std::move(connection), std::move(request));
  std::string body = co_await reply->read_rest();
  // From a tunnel, or from an engine that wants TLS.
  if (reply->status() >= 400) throw EngineDown(refusal_in(body));
  co_return body;
}

}  // namespace

EngineFacts negotiate(const Json& version) {
  EngineFacts facts{
      .product = "Docker", .version = json_string(version, "Version"), .architecture = json_string(version, "Arch")};
  for (const Json& component : json_array(version, "Components")) {
    if (contains(json_string(component, "Name"), "Podman")) facts.product = "Podman";
  }
  const std::int64_t newest = minor_of(json_string(version, "ApiVersion"));
  if (newest < oldest_api) {
    throw EngineDown("The Docker engine speaks API version '{}', which is too old; install Docker 20.10 or later.",
                     json_string(version, "ApiVersion"));
  }
  const std::int64_t oldest = minor_of(json_string(version, "MinAPIVersion"));
  facts.api_version = fmt::format("1.{}", std::max(oldest, std::min(newest, newest_api)));
  facts.tells_origins = oldest <= 53 && newest >= 53;
  return facts;
}

std::string filter_query(std::string_view name, std::string_view value) {
  Json filters;
  filters[std::string(name)].push_back(value);
  return "filters=" + percent_encode(dump_json(filters));
}

std::string header_of(const Json& value) {
  return replace_all(replace_all(base64_encode(dump_json(value)), "+", "-"), "/", "_");
}

void throw_if_failure(const Json& event) {
  const std::string message = json_string(json_member(event, "errorDetail"), "message", json_string(event, "error"));
  if (!message.empty()) throw Error(std::string(trim(message)));
}

Task<> Engine::greet() {
  Task<std::string> asking = fetch_version(connect_());
  const std::optional<std::string> body = co_await with_timeout(std::move(asking), greeting_limit);
  if (!body) throw EngineDown("The Docker engine on {} does not answer; restart it.", address_);
  facts_ = negotiate(try_parse_json(*body).value_or(Json()));
}

Task<std::unique_ptr<EngineReply>> Engine::open(EngineRequest request) {
  if (facts_.api_version.empty()) co_await greet();
  if (!has_version(request.path)) request.path = "/v" + facts_.api_version + request.path;
  Fd connection = connect_();
  std::unique_ptr<EngineReply> reply = co_await EngineReply::fetch(std::move(connection), std::move(request));
  if (reply->status() < 400) co_return reply;
  const std::string body = co_await reply->read_rest();
  if (reply->status() == 502) throw EngineDown(refusal_in(body));
  throw EngineRefusal(reply->status(), refusal_in(body));
}

Task<Json> Engine::exchange(EngineRequest request) {
  const std::unique_ptr<EngineReply> reply = co_await open(std::move(request));
  const std::string body = co_await reply->read_rest();
  co_return try_parse_json(body).value_or(Json());
}

Task<Json> Engine::call(EngineRequest request) {
  std::optional<Json> reply;
  Task<> asking = store_result(exchange(request), &reply);
  co_await with_timeout(std::move(asking), call_limit);
  if (!reply) {
    throw EngineDown("The Docker engine did not answer {} {} within {}; restart it.", request.method, request.path,
                     format_duration(call_limit));
  }
  co_return std::move(*reply);
}

Task<Json> Engine::get(std::string path) {
  return call({.path = std::move(path)});
}

Task<Json> Engine::post(std::string path, std::string body) {
  EngineRequest request{.method = "POST", .path = std::move(path), .body = std::move(body)};
  std::optional<Json> reply;
  Task<> asking = with_grace(store_result(call(std::move(request)), &reply), creation_grace);
  co_await std::move(asking);
  if (!reply) throw_cancelled();
  co_return std::move(*reply);
}

Task<> Engine::remove(std::string path) {
  EngineRequest request{.method = "DELETE", .path = std::move(path)};
  try {
    co_await call(std::move(request));
  } catch (const EngineRefusal& refusal) {
    if (refusal.status != 404) throw;
  }
}

Task<> Engine::remove_container(std::string id) {
  try {
    // Podman's forced removal first waits ten seconds for a polite stop.
    if (facts_.is_podman()) co_await post("/containers/" + id + "/kill");
  } catch (const EngineRefusal&) {
    // It has stopped already.
  }
  try {
    co_await remove("/containers/" + id + "?force=1&v=1");
    co_return;
  } catch (const EngineRefusal& refusal) {
    if (!contains(refusal.what(), "already in progress")) throw;
  }
  // Until the other removal ends, the container may still hold its devices and its network.
  EngineRequest request{.method = "POST", .path = "/containers/" + id + "/wait?condition=removed"};
  try {
    co_await call(std::move(request));
  } catch (const EngineRefusal& refusal) {
    if (refusal.status != 404) throw;
  }
}

Task<> Engine::remove_network(std::string id) {
  const std::string path = "/networks/" + id;
  std::vector<std::string> guests;
  try {
    const Json details = co_await get(path);
    for (const auto& guest : json_object(details, "Containers").items()) guests.push_back(guest.key());
  } catch (const EngineRefusal& refusal) {
    if (refusal.status != 404) throw;
  }
  for (const std::string& guest : guests) {
    std::string body = dump_json({{"Container", guest}, {"Force", true}});
    try {
      co_await post(path + "/disconnect", std::move(body));
    } catch (const EngineRefusal&) {
      // It has left by itself, or the removal will say what is wrong.
    }
  }
  co_await remove(path);
}

Task<int> Engine::wait_for_exit(std::string id) {
  EngineRequest request{.method = "POST", .path = "/containers/" + id + "/wait"};
  const Json reply = co_await exchange(std::move(request));
  co_return static_cast<int>(json_integer(reply, "StatusCode", -1));
}

Task<> Engine::show_logs(std::string id, Say say) {
  const bool finished = co_await with_timeout(read_logs(std::move(id), say), call_limit);
  if (!finished) say("The rest of the container's log took too long to read.");
}

Task<> Engine::read_logs(std::string id, Say say) {
  constexpr std::size_t longest_line = 1 << 20;
  const Json details = co_await get("/containers/" + id + "/json");
  const bool is_framed = !json_bool(json_member(details, "Config"), "Tty");
  EngineRequest request{.path = "/containers/" + id + "/logs?stdout=1&stderr=1"};
  const std::unique_ptr<EngineReply> reply = co_await open(std::move(request));
  OutputFrames frames;
  std::string text;
  for (;;) {
    const std::string piece = co_await reply->read_piece();
    if (piece.empty()) break;
    if (is_framed) {
      frames.add(piece, [&text](bool, std::string_view bytes) { text += bytes; });
    } else {
      text += piece;
    }
    const std::size_t end = text.size() > longest_line && !contains(text, "\n") ? text.size() : text.rfind('\n');
    if (end == std::string::npos) continue;
    say(replace_all(text.substr(0, end), "\r", ""));
    text.erase(0, end + 1);
  }
  if (!text.empty()) say(text);
}

}  // namespace harrier::container
