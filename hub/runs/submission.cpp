#include "hub/runs/submission.hpp"

#include "base/error.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::hub {

Json encode_submission(const Submission& submission) {
  StringMap files;
  for (const auto& [path, bytes] : submission.files) files[path] = base64_encode(bytes);
  const Source& source = submission.source;
  return {{"workflow", submission.workflow},  {"files", files},
          {"event", submission.event},        {"payload", submission.payload},
          {"inputs", submission.inputs},      {"secrets", submission.secrets},
          {"vars", submission.vars},          {"jobs", submission.jobs},
          {"actor", submission.actor},        {"repository", source.repository},
          {"ref", source.view.head},          {"sha", source.sha},
          {"commit_message", source.message}, {"default_branch", source.default_branch},
          {"refs", source.view.refs},         {"object_folders", source.view.object_folders},
          {"shallow", source.view.shallow}};
}

Submission decode_submission(const Json& request) {
  Submission submission{.workflow = json_string(request, "workflow"),
                        .event = json_string(request, "event"),
                        .payload = json_string(request, "payload"),
                        .inputs = json_string_map(request, "inputs"),
                        .secrets = json_string_map(request, "secrets"),
                        .vars = json_string_map(request, "vars"),
                        .jobs = json_strings(request, "jobs"),
                        .actor = json_string(request, "actor", "harrier"),
                        .source = {.repository = json_string(request, "repository"),
                                   .sha = json_string(request, "sha"),
                                   .message = json_string(request, "commit_message"),
                                   .default_branch = json_string(request, "default_branch", "main"),
                                   .view = {.head = json_string(request, "ref", "refs/heads/main"),
                                            .refs = json_string_map(request, "refs"),
                                            .object_folders = json_strings(request, "object_folders"),
                                            .shallow = json_string(request, "shallow")}}};
  for (const auto& [path, text] : json_string_map(request, "files")) {
    const std::optional<std::string> bytes = base64_decode(text);
    if (!bytes) throw UsageError("the file {} is not in base64", path);
    submission.files[path] = *bytes;
  }
  if (!submission.payload.empty()) {
    const Json payload = try_parse_json(submission.payload).value_or(Json());
    if (!payload.is_object()) throw UsageError("`payload` must be the text of a JSON object");
    submission.inputs.merge(json_string_map(payload, "inputs"));
  }
  const Source& source = submission.source;
  if (!submission.files.contains(submission.workflow)) throw UsageError("`files` lacks the `workflow`");
  if (!is_repository_name(source.repository)) throw UsageError("`repository` must be OWNER/REPO");
  if (!source.sha.empty() && !is_object_id(source.sha)) throw UsageError("`sha` must be a commit's full id");
  const std::string& ref = source.view.head;
  if (!is_ref_name(ref) || !(ref.starts_with("refs/heads/") || ref.starts_with("refs/tags/"))) {
    throw UsageError("`ref` must be a branch or a tag, as in refs/heads/main");
  }
  return submission;
}

}  // namespace harrier::hub
