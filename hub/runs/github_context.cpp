#include "hub/runs/github_context.hpp"

#include "hub/runs/job_message.hpp"

namespace harrier::hub {
namespace {

using workflow::Array;
using workflow::Object;
using workflow::Value;

const std::string no_commit(40, '0');

std::string short_name(std::string_view ref) {
  return std::string(ref.substr(ref.find('/', std::string_view("refs/").size()) + 1));
}

std::string sha_of(const Source& source) {
  return source.sha.empty() ? no_commit : source.sha;
}

Value payload_of(const Submission& submission, const std::string& event, const std::string& server_url) {
  const Source& source = submission.source;
  const auto [owner, name] = *split_once(source.repository, "/");
  const Value sender = Object{{"login", submission.actor}, {"id", 1}, {"type", "User"}};
  const Value repository = Object{{"id", 1},
                                  {"name", name},
                                  {"full_name", source.repository},
                                  {"owner", Object{{"login", owner}, {"name", owner}, {"id", 1}}},
                                  {"private", true},
                                  {"fork", false},
                                  {"default_branch", source.default_branch},
                                  {"html_url", server_url + '/' + source.repository}};
  Object payload{{"repository", repository}, {"sender", sender}};
  if (event == "push") {
    const Value author = Object{{"name", submission.actor}, {"username", submission.actor}};
    const Value commit =
        Object{{"id", sha_of(source)}, {"message", source.message}, {"author", author}, {"committer", author}};
    for (const auto& [key, value] : Object{{"ref", source.view.head},
                                           {"before", no_commit},
                                           {"after", sha_of(source)},
                                           {"created", false},
                                           {"deleted", false},
                                           {"forced", false},
                                           {"pusher", author},
                                           {"head_commit", commit},
                                           {"commits", Array{commit}}}) {
      payload.set(key, value);
    }
  } else if (event.starts_with("pull_request")) {
    const std::string base_sha = value_or_empty(source.view.refs, "refs/heads/" + source.default_branch);
    const Value head = Object{{"ref", short_name(source.view.head)}, {"sha", sha_of(source)}, {"repo", repository}};
    const Value base = Object{
        {"ref", source.default_branch}, {"sha", base_sha.empty() ? sha_of(source) : base_sha}, {"repo", repository}};
    payload.set("action", "opened");
    payload.set("number", 1);
    payload.set("pull_request", Object{{"number", 1},
                                       {"state", "open"},
                                       {"draft", false},
                                       {"merged", false},
                                       {"title", split(source.message, '\n').front()},
                                       {"labels", Array()},
                                       {"user", sender},
                                       {"head", head},
                                       {"base", base}});
  } else if (event == "workflow_dispatch") {
    payload.set("ref", source.view.head);
    payload.set("workflow", submission.workflow);
  }
  const Value given = submission.payload.empty() ? Value() : workflow::from_json(submission.payload);
  for (const auto& [key, value] : given.object()) payload.set(key, value);
  return payload;
}

/// A payload that was given decides it, as it would on GitHub.
std::string ref_of(const Source& source, const std::string& event, const Value& payload) {
  if (event == "pull_request") {
    const Value& number = payload["pull_request"]["number"];
    return fmt::format("refs/pull/{}/merge", (number.is_null() ? payload["number"] : number).to_string());
  }
  const std::string& named = payload["ref"].string();
  const bool is_branch_or_tag = named.starts_with("refs/heads/") || named.starts_with("refs/tags/");
  return is_branch_or_tag && is_ref_name(named) ? named : source.view.head;
}

}  // namespace

Value github_context(const Submission& submission, const std::string& event, const RunNumbers& numbers,
                     const std::string& origin) {
  const Source& source = submission.source;
  const std::string server_url = server_url_for(origin);
  const bool has_two_branches = event == "pull_request" || event == "pull_request_target";
  const Value payload = payload_of(submission, event, server_url);
  const std::string ref = ref_of(source, event, payload);
  return Object{{"ref", ref},
                {"ref_name", short_name(ref)},
                {"ref_type", ref.starts_with("refs/tags/") ? "tag" : "branch"},
                {"ref_protected", false},
                {"sha", sha_of(source)},
                {"head_ref", has_two_branches ? payload["pull_request"]["head"]["ref"].string() : ""},
                {"base_ref", has_two_branches ? payload["pull_request"]["base"]["ref"].string() : ""},
                {"repository", source.repository},
                {"repository_id", "1"},
                {"repository_owner", split(source.repository, '/').front()},
                {"repository_owner_id", "1"},
                {"repository_visibility", "private"},
                {"repositoryUrl", server_url + '/' + source.repository + ".git"},
                {"run_id", std::to_string(numbers.id)},
                {"run_number", std::to_string(numbers.number)},
                {"run_attempt", "1"},
                {"retention_days", std::to_string(Storage::retention_days)},
                {"actor", submission.actor},
                {"actor_id", "1"},
                {"triggering_actor", submission.actor},
                {"secret_source", "Actions"},
                {"server_url", server_url},
                {"api_url", origin + "/api/v3"},
                {"graphql_url", origin + "/api/graphql"},
                {"event", payload}};
}

}  // namespace harrier::hub
