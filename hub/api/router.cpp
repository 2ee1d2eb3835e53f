#include "hub/api/router.hpp"

#include <map>

#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::hub {
namespace {

bool matches(const std::vector<std::string>& pattern, const std::vector<std::string>& path, StringMap& parts) {
  const bool takes_rest = pattern.back().ends_with("...}");
  if (takes_rest ? path.size() < pattern.size() : path.size() != pattern.size()) return false;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (!pattern[at].starts_with('{') && !iequals(pattern[at], path[at])) return false;
  }
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (!pattern[at].starts_with('{')) continue;
    std::string& part = parts[pattern[at].substr(1, pattern[at].find_first_of(".}") - 1)] = percent_decode(path[at]);
    for (std::size_t more = pattern.size(); at + 1 == pattern.size() && more < path.size(); ++more) {
      part += '/' + percent_decode(path[more]);
    }
  }
  return true;
}

Refusal json_refusal(int status, const Json& body) {
  Reply reply = json_reply(body, status);
  // The official runner fetches a token for its pipelines client only when it is asked for one in this way.
  if (status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  return Refusal(std::move(reply));
}

}  // namespace

std::string Call::credential(std::string_view scheme) const {
  const std::string authorization = header("Authorization");
  const auto words = split_once(authorization, " ");
  return words && iequals(words->first, scheme) ? std::string(trim(words->second)) : std::string();
}

std::string Call::api_token() const {
  const std::string login = base64_decode(credential("Basic")).value_or("");
  if (const auto pair = split_once(login, ":")) return std::string(pair->second.empty() ? pair->first : pair->second);
  return credential("Bearer") + credential("token");
}

std::string Call::origin() const {
  const std::optional<Url> url = Url::parse("https://" + header("Host"));
  if (!url) throw rest_refusal(400, "The request has no valid Host header.");
  return url->origin();
}

Json Call::json() const {
  if (!contains(to_lower(header("Content-Type")), "json")) {
    throw rest_refusal(415, "The request's Content-Type must be application/json.");
  }
  std::optional<Json> value = try_parse_json(body);
  if (!value || !value->is_object()) throw rest_refusal(400, "Problems parsing JSON");
  return std::move(*value);
}

Reply json_reply(const Json& body, int status) {
  return {.status = status, .headers = {{"Content-Type", "application/json; charset=utf-8"}}, .body = dump_json(body)};
}

Reply list_reply(const Json& items) {
  return json_reply({{"count", items.size()}, {"value", items}});
}

Reply empty_reply(int status) {
  return {.status = status};
}

Refusal rest_refusal(int status, const std::string& message) {
  return json_refusal(status, {{"message", message}, {"status", std::to_string(status)}});
}

Refusal pipelines_refusal(int status, std::string_view type, const std::string& message) {
  return json_refusal(status, {{"$id", "1"},
                               {"innerException", nullptr},
                               {"message", message},
                               {"typeName", fmt::format("GitHub.DistributedTask.WebApi.{}, Sdk", type)},
                               {"typeKey", type},
                               {"errorCode", 0},
                               {"eventId", 3000}});
}

Refusal twirp_refusal(int status, const std::string& message) {
  static const std::map<int, std::string_view> codes{{400, "invalid_argument"},
                                                     {401, "unauthenticated"},
                                                     {403, "permission_denied"},
                                                     {404, "not_found"},
                                                     {409, "already_exists"}};
  return json_refusal(status, {{"code", codes.at(status)}, {"msg", message}});
}

void Router::add_route(std::string_view method, std::string_view pattern, std::function<Reply(const Call&)> answer,
                       std::function<Task<>(Call*)> conduct) {
  routes_.push_back({std::string(method), split_list(pattern, "/"), std::move(answer), std::move(conduct)});
}

const Router::Route& Router::find(const RequestHead& request, StringMap& parts) const {
  const std::vector<std::string> path = split_list(request.path, "/");
  const std::string_view method = request.method == "HEAD" ? "GET" : std::string_view(request.method);
  for (const Route& route : routes_) {
    if (route.method == method && matches(route.segments, path, parts)) return route;
  }
  throw rest_refusal(404, fmt::format("Not Found: the Harrier hub does not serve {} {}", request.method, request.path));
}

Task<> Router::handle(Exchange* exchange) const {
  const RequestHead& request = exchange->request();
  log_debug("hub: {} {}", request.method, request.path);
  Call call{.exchange = exchange, .parameters = decode_query(request.query)};
  const Route& route = find(request, call.parts);
  if (route.conduct) {
    co_await route.conduct(&call);
  } else {
    call.body = co_await exchange->read_body(max_body_bytes);
    Reply reply = route.answer(call);
    co_await exchange->reply(std::move(reply));
  }
}

}  // namespace harrier::hub
