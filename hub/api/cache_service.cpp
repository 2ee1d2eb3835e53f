// The cache, as actions/cache calls for it: version 2, and version 1, which it uses where it suspects GHES.
#include "base/text/json.hpp"
#include "hub/api/services.hpp"
#include "hub/store/blobs.hpp"
#include "hub/store/cache_store.hpp"

namespace harrier::hub {
namespace {

constexpr std::uint64_t capacity = std::uint64_t{10} << 30;
constexpr std::size_t max_keys = 10;
constexpr std::size_t max_key_bytes = 512;
constexpr std::string_view taken = "cache entry with the same key, version, and scope already exists";

/// An entry that a job is uploading. It lapses with that job.
struct Reservation {
  CacheKey name;
  std::string job_id;
  std::weak_ptr<Blob> blob;
  /// Version 1 sends chunks in any order: their ends, by their beginnings.
  std::map<std::uint64_t, std::uint64_t> chunks;
};

std::string blob_name(std::int64_t reservation_id) {
  return fmt::format("cache {}", reservation_id);
}

CacheKey name_of(const Job& job, const Json& request) {
  CacheKey name{.repository = to_lower(job.run->repository),
                .scope = job.run->ref,
                .version = json_string(request, "version"),
                .key = json_string(request, "key")};
  if (name.key.empty() || name.key.size() > max_key_bytes || name.version.empty()) {
    throw twirp_refusal(400, "A cache entry needs a version, and a key of 1 to 512 bytes.");
  }
  return name;
}

class CacheService {
 public:
  explicit CacheService(const HubParts& hub) : hub_(hub), store_(hub.storage.folder() / "cache", capacity) {}

  Reply download_url(const Call& call) {
    const Json request = call.json();
    std::vector<std::string> keys = json_strings(request, "restore_keys");
    keys.insert(keys.begin(), json_string(request, "key"));
    const std::optional<CacheEntry> entry = find(call, json_string(request, "version"), keys);
    return json_reply({{"ok", entry.has_value()},
                       {"signed_download_url", entry ? url_of(call, *entry) : ""},
                       {"matched_key", entry ? entry->name.key : ""}});
  }

  Reply create_entry(const Call& call) {
    const std::int64_t id = reserve(call);
    if (id == 0) throw twirp_refusal(409, std::string(taken));
    return json_reply(
        {{"ok", true}, {"signed_upload_url", hub_.blobs.upload_url(call.origin(), *reservations_.at(id).blob.lock())}});
  }

  Reply finalize_entry(const Call& call) {
    const Json request = call.json();
    const std::shared_ptr<Job> job = hub_.job_of(call);
    const std::int64_t id = reservation_of(name_of(*job, request));
    const std::shared_ptr<Blob> blob = owned(*job, id).blob.lock();
    if (blob->type == Blob::Type::absent || json_string(request, "size_bytes") != std::to_string(blob->length)) {
      throw twirp_refusal(400, fmt::format("The upload has {} bytes, which is not the stated size.", blob->length));
    }
    if (!commit(*job, id)) throw twirp_refusal(409, std::string(taken));
    return json_reply({{"ok", true}, {"entry_id", std::to_string(id)}});
  }

  Reply find_v1(const Call& call) {
    const std::optional<CacheEntry> entry = find(call, call.query("version"), split_list(call.query("keys")));
    if (!entry) return empty_reply(204);
    return json_reply({{"cacheKey", entry->name.key},
                       {"scope", entry->name.scope},
                       {"creationTime", format_time(WallTime(std::chrono::microseconds(entry->created)))},
                       {"archiveLocation", url_of(call, *entry)}});
  }

  Reply reserve_v1(const Call& call) {
    const std::int64_t id = reserve(call);
    if (id == 0) throw rest_refusal(409, std::string(taken));
    const std::shared_ptr<Blob> blob = reservations_.at(id).blob.lock();
    blob->output = open_for_writing(blob->file);
    return json_reply({{"cacheId", id}}, 201);
  }

  Task<> upload_v1(Call* call) {
    const std::shared_ptr<Job> job = hub_.job_of(*call);
    const std::int64_t id = parse_integer(call->part("id")).value_or(0);
    const std::shared_ptr<Blob> blob = owned(*job, id).blob.lock();
    const std::vector<std::string> range = split_list(call->header("Content-Range"), " -/");
    const std::int64_t first = range.size() == 4 ? parse_integer(range[1]).value_or(-1) : -1;
    const std::int64_t last = range.size() == 4 ? parse_integer(range[2]).value_or(-1) : -1;
    if (first < 0 || last < first || static_cast<std::uint64_t>(last) >= capacity) {
      throw rest_refusal(400, "Content-Range must be `bytes FIRST-LAST/*`, within 10 GiB.");
    }
    const auto begin = static_cast<std::uint64_t>(first);
    const auto end = static_cast<std::uint64_t>(last) + 1;
    const std::uint64_t length = co_await receive_body(call->exchange, blob->output.get(), begin, end - begin);
    if (length != end - begin) throw rest_refusal(400, "The body is shorter than its Content-Range.");
    std::uint64_t& chunk_end = owned(*job, id).chunks[begin];
    chunk_end = std::max(chunk_end, end);
    Reply reply = empty_reply(204);
    co_await call->exchange->reply(std::move(reply));
  }

  Reply commit_v1(const Call& call) {
    const std::shared_ptr<Job> job = hub_.job_of(call);
    const std::int64_t id = parse_integer(call.part("id")).value_or(0);
    const Reservation& reservation = owned(*job, id);
    std::uint64_t covered = 0;
    for (const auto& [begin, end] : reservation.chunks) {
      if (begin <= covered) covered = std::max(covered, end);
    }
    if (json_string(call.json(), "size") != std::to_string(covered) ||
        fs::file_size(reservation.blob.lock()->file) != covered) {
      throw rest_refusal(400, "The uploaded chunks do not add up to the stated size.");
    }
    if (!commit(*job, id)) throw rest_refusal(409, std::string(taken));
    return empty_reply(204);
  }

 private:
  std::optional<CacheEntry> find(const Call& call, const std::string& version, std::vector<std::string> keys) const {
    const std::shared_ptr<Run> run = hub_.job_of(call)->run;
    std::erase(keys, "");
    if (keys.empty() || keys.size() > max_keys) throw twirp_refusal(400, "A cache look-up takes 1 to 10 keys.");
    return store_.find(run->repository, {run->ref, "refs/heads/" + run->default_branch}, version, keys);
  }

  std::string url_of(const Call& call, const CacheEntry& entry) const {
    return hub_.blobs.download_url(call.origin(), entry.file, "cache", "application/octet-stream");
  }

  /// 0 if there is none.
  std::int64_t reservation_of(const CacheKey& name) {
    std::erase_if(reservations_, [](const auto& entry) { return entry.second.blob.expired(); });
    for (const auto& [id, reservation] : reservations_) {
      if (reservation.name == name) return id;
    }
    return 0;
  }

  /// 0 if the entry exists, or another job is uploading it.
  std::int64_t reserve(const Call& call) {
    const std::shared_ptr<Job> job = hub_.job_of(call);
    const CacheKey name = name_of(*job, call.json());
    if (reservation_of(name) != 0 || store_.contains(name)) return 0;
    const std::int64_t id = ++last_id_;
    const std::shared_ptr<Blob> blob = job->blobs[blob_name(id)] = hub_.blobs.create_temporary(capacity);
    reservations_[id] = {.name = name, .job_id = job->id, .blob = blob};
    return id;
  }

  Reservation& owned(const Job& job, std::int64_t id) {
    const auto found = reservations_.find(id);
    if (found == reservations_.end() || found->second.job_id != job.id) {
      throw twirp_refusal(404, "This job has not reserved that cache entry.");
    }
    return found->second;
  }

  bool commit(Job& job, std::int64_t id) {
    const Reservation reservation = std::move(reservations_.extract(id).mapped());
    const std::shared_ptr<Blob> blob = reservation.blob.lock();
    job.blobs.erase(blob_name(id));
    return store_.save(reservation.name, blob->file);
  }

  HubParts hub_;
  CacheStore store_;
  std::map<std::int64_t, Reservation> reservations_;
  std::int64_t last_id_ = 0;
};

}  // namespace

void add_cache_service(Router& router, const HubParts& hub) {
  const auto service = std::make_shared<CacheService>(hub);
  const std::string twirp = "/twirp/github.actions.results.api.v1.CacheService/";
  router.add("POST", twirp + "GetCacheEntryDownloadURL", service, &CacheService::download_url);
  router.add("POST", twirp + "CreateCacheEntry", service, &CacheService::create_entry);
  router.add("POST", twirp + "FinalizeCacheEntryUpload", service, &CacheService::finalize_entry);
  const std::string v1 = "/cache/_apis/artifactcache/";
  router.add("GET", v1 + "cache", service, &CacheService::find_v1);
  router.add("POST", v1 + "caches", service, &CacheService::reserve_v1);
  router.add("PATCH", v1 + "caches/{id}", service, &CacheService::upload_v1);
  router.add("POST", v1 + "caches/{id}", service, &CacheService::commit_v1);
}

}  // namespace harrier::hub
