// Artifacts, as upload-artifact and download-artifact call for them from v4 on.
#include <algorithm>

#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/store/blobs.hpp"

namespace harrier::hub {
namespace {

constexpr std::uint64_t max_artifact_bytes = std::uint64_t{100} << 30;
constexpr std::size_t max_name_bytes = 1000;
constexpr std::string_view zip_type = "application/zip";

Json record_of(const Artifact& artifact) {
  return {{"id", artifact.id},     {"name", artifact.name},     {"mime_type", artifact.mime_type},
          {"size", artifact.size}, {"digest", artifact.digest}, {"created_at", artifact.created_at}};
}

Artifact artifact_of(const Json& record) {
  return {.id = json_integer(record, "id"),
          .name = json_string(record, "name"),
          .mime_type = json_string(record, "mime_type"),
          .size = static_cast<std::uint64_t>(json_integer(record, "size")),
          .digest = json_string(record, "digest"),
          .created_at = json_string(record, "created_at")};
}

Json rest_form_of(const Artifact& artifact) {
  return {{"id", artifact.id},
          {"name", artifact.name},
          {"size_in_bytes", artifact.size},
          {"digest", artifact.digest},
          {"created_at", artifact.created_at},
          {"expired", false},
          {"workflow_run", {{"id", artifact.id / ids_per_run}}}};
}

Artifact* find_artifact(Run& run, std::string_view name) {
  const auto found =
      std::ranges::find_if(run.artifacts, [&](const Artifact& each) { return !each.deleted && each.name == name; });
  return found == run.artifacts.end() ? nullptr : &*found;
}

Artifact& existing_artifact(Run& run, const Json& request) {
  Artifact* artifact = find_artifact(run, json_string(request, "name"));
  if (artifact == nullptr) throw twirp_refusal(404, "artifact not found");
  return *artifact;
}

void refuse_namesake(Run& run, std::string_view name) {
  if (find_artifact(run, name) != nullptr) {
    throw twirp_refusal(409, "an artifact with this name already exists on the workflow run");
  }
}

class ArtifactService {
 public:
  explicit ArtifactService(const HubParts& hub) : hub_(hub) {}

  Reply create(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    const std::string name = json_string(request, "name");
    if (name.empty() || name.size() > max_name_bytes)
      throw twirp_refusal(400, "An artifact's name has 1 to 1000 bytes.");
    refuse_namesake(*job->run, name);
    if (std::ssize(job->run->artifacts) + 1 >= ids_per_run) throw twirp_refusal(400, "The run has too many artifacts.");
    const std::shared_ptr<Blob> blob = job->blobs["artifact " + name] = hub_.blobs.create_temporary(max_artifact_bytes);
    blob->content_type = json_string(request, "mime_type", zip_type);
    return json_reply({{"ok", true}, {"signed_upload_url", hub_.blobs.upload_url(call.origin(), *blob)}});
  }

  Reply finalize(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call, request);
    Run& run = *job->run;
    const std::string name = json_string(request, "name");
    const auto upload = job->blobs.find("artifact " + name);
    if (upload == job->blobs.end() || upload->second->type == Blob::Type::absent) {
      throw twirp_refusal(404, "Nothing has been uploaded for this artifact.");
    }
    refuse_namesake(run, name);
    const Blob& blob = *upload->second;
    if (json_string(request, "size") != std::to_string(blob.length)) {
      throw twirp_refusal(400, fmt::format("The upload has {} bytes, which is not the stated size.", blob.length));
    }
    const Artifact artifact{.id = run.id * ids_per_run + std::ssize(run.artifacts) + 1,
                            .name = name,
                            .job_id = job->id,
                            .mime_type = blob.content_type,
                            .size = blob.length,
                            .digest = json_string(request, "hash"),
                            .created_at = format_time(WallClock::now(), 0)};
    make_directories(run.folder / "artifacts");
    fs::rename(blob.file, content_file(artifact));
    Json record = record_of(artifact);
    record["repository"] = run.repository;
    write_record(record_file(artifact.id), std::move(record));
    run.artifacts.push_back(artifact);
    job->blobs.erase(upload);
    return json_reply({{"ok", true}, {"artifact_id", std::to_string(artifact.id)}});
  }

  Reply list(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Run> run = run_of(call, request);
    const std::string name = json_string(request, "name_filter");
    const std::int64_t id = json_integer(request, "id_filter");
    Json artifacts = Json::array();
    for (const Artifact& artifact : run->artifacts) {
      if (artifact.deleted || (!name.empty() && name != artifact.name) || (id != 0 && id != artifact.id)) continue;
      artifacts.push_back({{"workflow_run_backend_id", run->plan_id},
                           {"workflow_job_run_backend_id", artifact.job_id},
                           {"database_id", std::to_string(artifact.id)},
                           {"name", artifact.name},
                           {"size", std::to_string(artifact.size)},
                           {"created_at", artifact.created_at},
                           {"digest", artifact.digest}});
    }
    return json_reply({{"artifacts", artifacts}});
  }

  Reply signed_url(const Call& call) {
    const Json request = call.json();
    return json_reply({{"signed_url", download_url(call, existing_artifact(*run_of(call, request), request))}});
  }

  Reply remove(const Call& call) {
    const Json request = call.json();
    Artifact& artifact = existing_artifact(*run_of(call, request), request);
    fs::remove(record_file(artifact.id));
    fs::remove(content_file(artifact));
    artifact.deleted = true;
    return json_reply({{"ok", true}, {"artifact_id", std::to_string(artifact.id)}});
  }

  /// The REST API, which also reaches the artifacts of earlier runs.
  Reply list_of_run(const Call& call) {
    hub_.run_of(call);
    const std::string name = call.query("name");
    std::map<std::int64_t, Artifact, std::greater<>> found;
    std::error_code no_artifacts;
    const fs::path folder = hub_.storage.run_folder(parse_integer(call.part("run")).value_or(0)) / "artifacts";
    for (const fs::path& file : fs::directory_iterator(folder, no_artifacts)) {
      const std::optional<Artifact> artifact = file.extension() == ".json" ? read_artifact(call, file) : std::nullopt;
      if (artifact && (name.empty() || name == artifact->name)) found[artifact->id] = *artifact;
    }
    const std::int64_t page_size = std::clamp<std::int64_t>(parse_integer(call.query("per_page")).value_or(30), 1, 100);
    const std::int64_t page = parse_integer(call.query("page")).value_or(1);
    Json artifacts = Json::array();
    std::int64_t place = 0;
    for (const auto& [id, artifact] : found) {
      if (place++ / page_size + 1 == page) artifacts.push_back(rest_form_of(artifact));
    }
    return json_reply({{"total_count", found.size()}, {"artifacts", artifacts}});
  }

  Reply redirect_to_content(const Call& call) {
    hub_.run_of(call);
    const std::optional<Artifact> artifact =
        read_artifact(call, record_file(parse_integer(call.part("id")).value_or(0)));
    if (!artifact) throw rest_refusal(404, "Not Found");
    return {.status = 302, .headers = {{"Location", download_url(call, *artifact)}}};
  }

 private:
  /// A download names the job that uploaded, so only the run has to be the caller's.
  std::shared_ptr<Run> run_of(const Call& call, const Json& request) const {
    std::shared_ptr<Run> run = hub_.job_of(call)->run;
    if (json_string(request, "workflow_run_backend_id") != run->plan_id) {
      throw twirp_refusal(403, "The token is not for the run that the request names.");
    }
    return run;
  }

  static std::optional<Artifact> read_artifact(const Call& call, const fs::path& file) {
    const Json record = read_record(file);
    if (!iequals(json_string(record, "repository"), call.part("owner") + '/' + call.part("repo"))) return std::nullopt;
    return artifact_of(record);
  }

  fs::path record_file(std::int64_t id) const {
    return hub_.storage.run_folder(id / ids_per_run) / "artifacts" / fmt::format("{}.json", id);
  }

  fs::path content_file(const Artifact& artifact) const {
    return record_file(artifact.id).replace_extension(artifact.mime_type == zip_type ? ".zip" : ".bin");
  }

  std::string download_url(const Call& call, const Artifact& artifact) const {
    const bool needs_suffix = artifact.mime_type == zip_type && !artifact.name.ends_with(".zip");
    return hub_.blobs.download_url(call.origin(), content_file(artifact), artifact.name + (needs_suffix ? ".zip" : ""),
                                   artifact.mime_type);
  }

  HubParts hub_;
};

}  // namespace

void add_artifact_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<ArtifactService>(hub);
  const std::string twirp = "/twirp/github.actions.results.api.v1.ArtifactService/";
  router.add("POST", twirp + "CreateArtifact", service, &ArtifactService::create);
  router.add("POST", twirp + "FinalizeArtifact", service, &ArtifactService::finalize);
  router.add("POST", twirp + "ListArtifacts", service, &ArtifactService::list);
  router.add("POST", twirp + "GetSignedArtifactURL", service, &ArtifactService::signed_url);
  router.add("POST", twirp + "DeleteArtifact", service, &ArtifactService::remove);
  const std::string rest = "/api/v3/repos/{owner}/{repo}/actions/";
  router.add("GET", rest + "runs/{run}/artifacts", service, &ArtifactService::list_of_run);
  router.add("GET", rest + "artifacts/{id}/zip", service, &ArtifactService::redirect_to_content);
}

}  // namespace harrier::hub
