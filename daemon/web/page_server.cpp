#include "daemon/web/page_server.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/web/page_answers.hpp"
#include "daemon/web/page_files.hpp"

namespace harrier::daemon {
namespace {

std::string stored_page_token(const StateFolder& state) {
  return json_string(try_parse_json(read_attribute(state.page_token_file())).value_or(Json()), "token");
}

Reply page_reply(int status, std::string_view type, std::string body) {
  return {
      status,
      {{"Content-Type", std::string(type)},
       {"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Referrer-Policy", "no-referrer"},
       {"Cache-Control", "no-store"}},
      std::move(body)};
}

Reply page_complaint(int status, std::string_view text) {
  return page_reply(status, "application/json", dump_json({{"error", text}}));
}

Reply page_file_reply(int status, const fs::path& name) {
  const StringMap types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};
  const std::string_view text = page_file(name.string());
  if (text.empty()) return page_complaint(404, "there is no such page");
  return page_reply(status, value_or_empty(types, name.extension().string()) + "; charset=utf-8", std::string(text));
}

bool is_address(const std::string& host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string::npos;
}

Task<> wait_for_other_page_settings(const Settings* settings, config::WebSettings present) {
  while (settings->config().web == present) co_await settings->changed.wait();
}

}  // namespace

std::string page_token(const StateFolder& state, bool renew) {
  std::string token = stored_page_token(state);
  if (!token.empty() && !renew) return token;
  token = hex_encode(random_bytes(24));
  write_file_atomically(state.page_token_file(), dump_json({{"version", 1}, {"token", token}}, 2) + '\n');
  return token;
}

PageServer::PageServer(const Loop& loop, const StateFolder* state, config::WebSettings settings)
    : state_(*state),
      settings_(std::move(settings)),
      server_(loop, ListenAddress::parse(settings_.listen), std::nullopt, std::bind_front(&PageServer::answer, this)) {}

bool PageServer::is_token(std::string_view given) const {
  const std::string token = stored_page_token(state_);
  return !token.empty() && equal_in_constant_time(given, token);
}

bool PageServer::is_own_request(const RequestHead& request) const {
  const std::string authority = value_or_empty(request.headers, "Host");
  const std::optional<Url> url = Url::parse("http://" + authority);
  if (!url || contains(authority, "@")) return false;
  const auto is_host = [&url](const std::string& name) { return iequals(name, url->host); };
  // Any port will do, since a tunnel has one of its own.
  if (!is_address(url->host) && !is_host("localhost") && !is_host(host_name()) &&
      std::ranges::none_of(settings_.hosts, is_host))
    return false;
  const std::string origin = value_or_empty(request.headers, "Origin");
  return origin.empty() || iequals(origin, "http://" + authority) || iequals(origin, "https://" + authority);
}

Task<> PageServer::answer(Exchange* exchange) {
  const RequestHead& request = exchange->request();
  const std::string authorization = value_or_empty(request.headers, "Authorization");
  const bool has_token = authorization.starts_with("Bearer ") && is_token(authorization.substr(7));
  Reply reply;
  if (!is_own_request(request)) {
    reply = page_complaint(403, "this request is for another host name or from another origin; see web.hosts");
  } else if (request.path == "/") {
    // The page is the same on every host. It has the token from an earlier visit, or says how to get it.
    const bool is_welcome = has_token || is_token(value_or_empty(decode_query(request.query), "token"));
    reply = page_file_reply(is_welcome ? 200 : 401, "index.html");
  } else if (request.path.starts_with("/page/")) {
    reply = page_file_reply(200, request.path.substr(6));
  } else if (!has_token) {
    reply = page_complaint(401, "this needs the token; open the address that `harrier web` prints");
  } else {
    try {
      reply = co_await answer_call(exchange);
    } catch (const Error& error) {
      reply = page_complaint(dynamic_cast<const UsageError*>(&error) != nullptr ? 400 : 503, error.what());
    }
  }
  co_await exchange->reply(std::move(reply));
}

Task<Reply> PageServer::answer_call(Exchange* exchange) {
  const RequestHead& request = exchange->request();
  const std::string name = request.path.starts_with("/api/") ? request.path.substr(5) : "";
  const bool is_action = name == "drain" || name == "resume" || name == "cancel";
  if (request.method != (is_action ? "POST" : "GET"))
    co_return page_complaint(405, "actions take POST, and the rest GET");
  Json answer;
  if (is_action) {
    const std::string body = co_await exchange->read_body(4096);
    Json order = try_parse_json(body).value_or(Json());
    // An empty order is for the whole host, so a damaged one must not pass for it.
    if (!order.is_object()) throw UsageError("the request's body must be a JSON object");
    order["command"] = name;
    const std::optional<Json> outcome = co_await ask_daemon(state_.control_socket(), std::move(order));
    if (!outcome) throw Error("the daemon is away, and nothing was changed");
    answer = *outcome;
  } else {
    Task<Json> asking = name == "now" ? describe_present() : ask_history(name, decode_query(request.query));
    answer = co_await std::move(asking);
  }
  if (answer.is_null()) co_return page_complaint(404, "the history has no such job");
  co_return page_reply(200, "application/json", dump_json(answer));
}

Task<Json> PageServer::ask_history(std::string question, IgnoreCaseMap<std::string> query) {
  const Mutex::Turn turn = co_await asking_.lock();
  Json answer;
  Task<> asking = run_blocking([&](const std::stop_token&) { answer = answer_from_history(state_, question, query); });
  co_await std::move(asking);
  co_return answer;
}

Task<Json> PageServer::describe_present() {
  Json present{{"host", host_name()},
               {"notice", settings_.notice},
               {"time", unix_milliseconds()},
               {"status", nullptr},
               {"running", Json::array()}};
  try {
    const std::optional<Json> overview = co_await tell_daemon(state_.control_socket(), "overview");
    if (overview) present["status"] = *overview;
  } catch (const Error& error) {
    present["absence"] = error.what();
  }
  try {
    Task<Json> asking = ask_history("running", {});
    Json running = co_await std::move(asking);
    present["running"] = std::move(running);
  } catch (const Error& error) {
    log_debug("{}", error.what());
  }
  co_return present;
}

Task<> serve_page_as_configured(const StateFolder* state, const Settings* settings, std::string* address) {
  const Loop loop = co_await current_loop;
  for (std::string failure;;) {
    const config::WebSettings wanted = settings->config().web;
    std::optional<PageServer> server;
    try {
      if (!wanted.listen.empty()) server.emplace(loop, state, wanted);
    } catch (const Error& error) {
      if (std::exchange(failure, error.what()) != error.what()) log_error("the page is not served: {}", failure);
    }
    *address = server ? server->address() : "";
    // Others may read the journal, so the token stays out of it.
    if (server) log_info("serving the page at http://{}; `harrier web` prints its address with the token", *address);
    Task<> meanwhile = server ? server->serve() : sleep_for(std::chrono::seconds(wanted.listen.empty() ? 86'400 : 10));
    Task<> waiting = wait_for_other_page_settings(settings, wanted);
    co_await race(std::move(meanwhile), std::move(waiting));
  }
}

}  // namespace harrier::daemon
