// The part of GitHub's REST API that registers and removes runners.
#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/net/url.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "hub/api/jit_config.hpp"
#include "hub/api/services.hpp"
#include "protocol/runner/runner_version.hpp"

namespace harrier::hub {
namespace {

constexpr std::chrono::hours token_time{1};

/// The scope that a runner's `--url` names.
std::string scope_of_url(const std::string& text) {
  const std::optional<Url> url = Url::parse(text);
  const std::vector<std::string> parts = split_list(url ? to_lower(percent_decode(url->path)) : "", "/");
  if (parts.size() == 1) return "orgs/" + parts[0];
  if (parts.size() != 2)
    throw rest_refusal(404, "Not Found: the URL must end in /OWNER/REPO, /ORG or /enterprises/NAME");
  return (parts[0] == "enterprises" ? "" : "repos/") + join(parts, "/");
}

/// The scope that a call's path names.
std::string scope_of_path(const Call& call) {
  if (call.parts.contains("org")) return to_lower("orgs/" + call.part("org"));
  if (call.parts.contains("enterprise")) return to_lower("enterprises/" + call.part("enterprise"));
  return to_lower(fmt::format("repos/{}/{}", call.part("owner"), call.part("repo")));
}

std::string xml_number(std::string_view xml, std::string_view tag) {
  const auto from = split_once(xml, fmt::format("<{}>", tag));
  const auto value = from ? split_once(from->second, fmt::format("</{}>", tag)) : std::nullopt;
  return value ? base64_decode(value->first).value_or("") : "";
}

class RegistrationApi {
 public:
  explicit RegistrationApi(const HubParts& hub) : hub_(hub) {}

  Reply registration_token(const Call& call) { return issue_token(call, TokenKind::registration); }
  Reply remove_token(const Call& call) { return issue_token(call, TokenKind::removal); }

  Reply tenant_credential(const Call& call) {
    const Json request = call.json();
    const std::string event = json_string(request, "runner_event");
    if (event != "register" && event != "remove") throw rest_refusal(422, "runner_event must be register or remove.");
    const std::string scope = scope_of_url(json_string(request, "url"));
    // A registration token also removes, as on GitHub.
    if (!has_remote_auth(call, scope, event == "remove")) throw unknown_token();
    Json reply{{"url", call.origin() + std::string(pipelines_path)},
               {"token_schema", "OAuthAccessToken"},
               {"token", hub_.identity.issue(TokenKind::tenant, {{"scope", scope}, {"event", event}}, token_time)}};
    if (hub_.options.registration_flow == RegistrationFlow::runner_admin) reply["use_v2_flow"] = true;
    return json_reply(reply);
  }

  Reply list_groups(const Call& call) {
    authorize(call);
    Json groups = Json::array();
    for (const std::string& name : hub_.runners.groups()) {
      groups.push_back({{"id", groups.size() + 1}, {"name", name}, {"default", groups.empty()}, {"is_hosted", false}});
    }
    return json_reply({{"total_count", groups.size()}, {"runner_groups", groups}});
  }

  /// The hub has no packages to download, but runners learn the newest release from their names.
  Reply list_downloads(const Call& call) {
    authorize(call);
    const std::string file = fmt::format("actions-runner-linux-x64-{}.tar.gz", newest_release());
    return json_reply(Json::array({{{"os", "linux"}, {"architecture", "x64"}, {"filename", file}}}));
  }

  Reply latest_release(const Call&) { return json_reply({{"tag_name", 'v' + newest_release()}}); }

  Reply list_runners(const Call& call) {
    const std::string scope = authorize(call);
    const std::string name = call.query("name");
    Json runners = Json::array();
    for (const auto& [id, runner] : hub_.runners.all()) {
      if (runner.scope == scope && (name.empty() || iequals(name, runner.name))) runners.push_back(describe(runner));
    }
    return json_reply({{"total_count", runners.size()}, {"runners", runners}});
  }

  Reply remove_runner(const Call& call) {
    const std::string scope = authorize(call);
    const Runner* runner = hub_.runners.find(parse_integer(call.part("id")).value_or(0));
    if (runner == nullptr || runner->scope != scope) throw rest_refusal(404, "Not Found");
    const std::int64_t id = runner->id;
    if (!hub_.scheduler.jobs_on(id).empty()) {
      throw rest_refusal(422, fmt::format("Bad request - Runner \"{}\" is still running a job", runner->name));
    }
    hub_.runners.remove(id);
    hub_.scheduler.runner_changed(id);
    return empty_reply(204);
  }

  /// The runner-admin flow.
  Reply register_runner(const Call& call) {
    const Json request = call.json();
    const std::string key = json_string(request, "public_key");
    Runner runner{.name = json_string(request, "name"),
                  .scope = scope_of_url(json_string(request, "url")),
                  .group_id = json_integer(request, "group_id"),
                  .labels = decode_labels(json_array(request, "labels")),
                  .version = json_string(request, "version"),
                  .ephemeral = json_bool(request, "ephemeral"),
                  .disable_update = json_bool(request, "updates_disabled"),
                  .modulus = xml_number(key, "Modulus"),
                  .exponent = xml_number(key, "Exponent"),
                  .authorization_url = call.origin() + std::string(token_path)};
    if (!has_remote_auth(call, runner.scope, false)) throw unknown_token();
    if (json_bool(request, "replace")) {
      const Runner* old = hub_.runners.find(json_integer(request, "runner_id"));
      if (old == nullptr || old->scope != runner.scope) throw rest_refusal(404, "Not Found: no such runner to replace");
      runner.id = old->id;
    }
    const Runner& stored = store(std::move(runner));
    return json_reply({{"id", stored.id},
                       {"name", stored.name},
                       {"authorization",
                        {{"authorization_url", stored.authorization_url},
                         {"server_url", call.origin() + std::string(broker_path)},
                         {"client_id", stored.client_id}}}});
  }

  Task<> generate_jit_config(Call* call) {
    call->body = co_await call->exchange->read_body(Router::max_body_bytes);
    hub_.require_admin(*call);
    const Json request = call->json();
    if (json_member(request, "runner_group_id").is_null()) throw rest_refusal(422, "runner_group_id is missing.");
    const RsaNumbers key = co_await generate_runner_key();
    Reply reply = register_jit_runner(*call, request, key);
    co_await call->exchange->reply(std::move(reply));
  }

 private:
  std::string newest_release() const {
    return protocol::newer_version(protocol::default_runner_version, hub_.options.minimum_runner_version);
  }

  static Refusal unknown_token() {
    return rest_refusal(404, "Not Found: the token is wrong, has expired, or is for another URL");
  }

  Reply issue_token(const Call& call, TokenKind kind) const {
    hub_.require_admin(call);
    return json_reply({{"token", hub_.identity.issue(kind, {{"scope", scope_of_path(call)}}, token_time)},
                       {"expires_at", format_time(WallClock::now() + token_time)}},
                      201);
  }

  bool has_remote_auth(const Call& call, const std::string& scope, bool removal_will_do) const {
    const std::string token = call.credential("RemoteAuth");
    const auto is_for_scope = [&](TokenKind kind) {
      return json_string(hub_.identity.verify(kind, token), "scope") == scope;
    };
    return hub_.identity.is_admin_token(token) || is_for_scope(TokenKind::registration) ||
           (removal_will_do && is_for_scope(TokenKind::removal));
  }

  /// The call's scope, if it bears a token for it.
  std::string authorize(const Call& call) const {
    std::string scope = scope_of_path(call);
    if (!has_remote_auth(call, scope, true)) hub_.require_admin(call);
    return scope;
  }

  const Runner& store(Runner runner) {
    if (!hub_.runners.has_group(runner.group_id)) throw rest_refusal(404, "Not Found: no such runner group");
    if (const std::string fault = fault_of(runner); !fault.empty()) throw rest_refusal(422, fault);
    const Runner* namesake = hub_.runners.find_by_name(runner.scope, runner.name);
    if (namesake != nullptr && namesake->id != runner.id) {
      throw rest_refusal(409, fmt::format("Already exists - A runner with the name {} already exists.", runner.name));
    }
    const Runner& stored = hub_.runners.store(std::move(runner));
    hub_.scheduler.runner_changed(stored.id);
    return stored;
  }

  Reply register_jit_runner(const Call& call, const Json& request, const RsaNumbers& key) {
    Runner wanted = jit_runner(json_string(request, "name"), key, call.origin());
    wanted.scope = scope_of_path(call);
    wanted.group_id = json_integer(request, "runner_group_id");
    wanted.labels = decode_labels(json_array(request, "labels"));
    const Runner& runner = store(std::move(wanted));
    const std::string config =
        encode_jit_config(hub_, runner, key, call.origin(), json_string(request, "work_folder", "_work"));
    return json_reply({{"runner", describe(runner)}, {"encoded_jit_config", config}}, 201);
  }

  Json describe(const Runner& runner) const {
    Json labels = Json::array();
    for (const auto& [name, type] : runner.labels) {
      labels.push_back(
          {{"id", labels.size() + 1}, {"name", name}, {"type", type == "system" ? "read-only" : "custom"}});
    }
    return {{"id", runner.id},
            {"name", runner.name},
            {"os", runner.os_description},
            {"status", hub_.runners.live_session(runner.id) != nullptr ? "online" : "offline"},
            {"busy", !hub_.scheduler.jobs_on(runner.id).empty()},
            {"ephemeral", runner.ephemeral},
            {"runner_group_id", runner.group_id},
            {"labels", labels}};
  }

  HubParts hub_;
};

}  // namespace

void add_registration_api(Router& router, const HubParts& hub) {
  const auto api = std::make_shared<RegistrationApi>(hub);
  router.add("POST", "/api/v3/actions/runner-registration", api, &RegistrationApi::tenant_credential);
  router.add("POST", "/api/v3/actions/runners/register", api, &RegistrationApi::register_runner);
  router.add("GET", "/api/v3/repos/actions/runner/releases/latest", api, &RegistrationApi::latest_release);
  for (const char* scope : {"repos/{owner}/{repo}", "orgs/{org}", "enterprises/{enterprise}"}) {
    const std::string base = fmt::format("/api/v3/{}/actions/", scope);
    router.add("POST", base + "runners/registration-token", api, &RegistrationApi::registration_token);
    router.add("POST", base + "runners/remove-token", api, &RegistrationApi::remove_token);
    router.add("POST", base + "runners/generate-jitconfig", api, &RegistrationApi::generate_jit_config);
    router.add("GET", base + "runner-groups", api, &RegistrationApi::list_groups);
    router.add("GET", base + "runners/downloads", api, &RegistrationApi::list_downloads);
    router.add("GET", base + "runners", api, &RegistrationApi::list_runners);
    router.add("DELETE", base + "runners/{id}", api, &RegistrationApi::remove_runner);
  }
}

}  // namespace harrier::hub
