#include "worker/warm/cache_proxy.hpp"

#include "base/net/url.hpp"
#include "base/text/json.hpp"
#include "worker/warm/cache_download.hpp"

namespace harrier::worker {
namespace {

constexpr std::string_view version_1_prefix = "/v1/";
constexpr std::string_view cache_service = "/twirp/github.actions.results.api.v1.CacheService/";
constexpr std::size_t largest_call = 256 << 20;

/// Twirp's JSON has two spellings of each name.
const char* member_among(const Json& answer, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (answer.contains(name) && answer[name].is_string() && !json_string(answer, name).empty()) return name;
  }
  return nullptr;
}

const char* download_member(const Json& answer) {
  return member_among(answer, {"signed_download_url", "signedDownloadUrl", "archiveLocation"});
}

std::string entry_name(const Json& call) {
  return json_string(call, "version") + ' ' + json_string(call, "key");
}

}  // namespace

CacheProxy::CacheProxy(const Loop& loop, Server server, HttpClient* http, link::WarmStore* store,
                       link::WarmCount* count)
    : server_(std::move(server)),
      http_(*http),
      store_(*store),
      count_(*count),
      listener_(loop, {}, std::nullopt, std::bind_front(&CacheProxy::answer, this)) {}

void CacheProxy::redirect(StringMap& variables, bool saves) const {
  if (!server_.results_url.empty()) variables["ACTIONS_RESULTS_URL"] = origin() + '/';
  if (!server_.cache_url.empty() && !saves) variables["ACTIONS_CACHE_URL"] = origin() + std::string(version_1_prefix);
  // Azure's client would send even this through a proxy.
  const std::string lower = value_or_empty(variables, "no_proxy");
  const std::string exempt = lower.empty() ? value_or_empty(variables, "NO_PROXY") : lower;
  variables["no_proxy"] = variables["NO_PROXY"] = exempt + (exempt.empty() ? "" : ",") + listener_.address().host;
}

Task<> CacheProxy::answer(Exchange* exchange) {
  const std::string& path = exchange->request().path;
  try {
    if (downloads_.contains(path)) {
      co_await send_blob(downloads_.at(path), exchange, &http_, &store_, &count_);
    } else if (uploads_.contains(path)) {
      const std::shared_ptr<CacheUpload> upload = uploads_.at(path);
      co_await upload->pass_on(exchange);
    } else {
      co_await pass_call_on(exchange);
    }
  } catch (const NetworkError& error) {
    // The action tries again after this one.
    throw Refusal(503, error.what());
  }
}

Task<> CacheProxy::pass_call_on(Exchange* exchange) {
  const RequestHead& head = exchange->request();
  if (!equal_in_constant_time(value_or_empty(head.headers, "Authorization"), "Bearer " + server_.token))
    throw Refusal(401, "This port is another job's.");
  const std::string target = head.query.empty() ? head.path : head.path + '?' + head.query;
  HttpRequest request{.method = head.method, .headers = end_to_end_headers(head.headers)};
  if (target.starts_with(version_1_prefix)) {
    request.url = join_url(server_.cache_url, target.substr(version_1_prefix.size()));
  } else {
    request.url = target.starts_with("/twirp/") ? resolve_url(server_.results_url, target)
                                                : join_url(server_.results_url, target);
  }
  request.body = co_await exchange->read_body(largest_call);
  HttpResponse response = co_await http_.send(request);

  const std::string_view method =
      head.path.starts_with(cache_service) ? std::string_view(head.path).substr(cache_service.size()) : "";
  Json answer = response.ok() ? try_parse_json(response.body).value_or(Json()) : Json();
  if (answer.is_object()) {
    if (download_member(answer) != nullptr) co_await offer_download(&answer);
    if (method == "CreateCacheEntry") offer_upload(try_parse_json(request.body).value_or(Json()), answer);
    if (method == "FinalizeCacheEntryUpload" && json_bool(answer, "ok")) co_await keep_upload(std::move(request));
    response.body = dump_json(answer);
  }
  Reply reply = reply_like(std::move(response));
  co_await exchange->reply(std::move(reply));
}

Task<> CacheProxy::offer_download(Json* answer) {
  const char* member = download_member(*answer);
  std::string url = json_string(*answer, member);
  std::optional<CacheBlob> blob = co_await describe_blob(&http_, std::move(url));
  try {
    if (!blob) throw Error("the server does not describe it");
    if (!store_.open(blob->copy_name())) const WarmDraft has_room(&store_, blob->size);
    const std::string path = "/harrier/download/" + make_uuid();
    downloads_[path] = std::move(*blob);
    (*answer)[member] = origin() + path;
  } catch (const Error& error) {
    log_debug("no copy of a cache entry is kept: {}", error.what());
    ++count_.misses;
    ++count_.faults;
  }
}

void CacheProxy::offer_upload(const Json& call, Json& answer) {
  const char* member = member_among(answer, {"signed_upload_url", "signedUploadUrl"});
  if (member == nullptr) return;
  // Azure's client wants an account, a container and a blob.
  const std::string path = "/harrier/upload/" + make_uuid();
  uploads_[path] = std::make_shared<CacheUpload>(json_string(answer, member), &http_, &store_);
  upload_paths_[entry_name(call)] = path;
  answer[member] = origin() + path;
}

/// It looks the entry up as a later job would, to learn what the server calls it.
Task<> CacheProxy::keep_upload(HttpRequest finalizing) {
  const Json call = try_parse_json(finalizing.body).value_or(Json());
  const std::string path = value_or_empty(upload_paths_, entry_name(call));
  if (!uploads_.contains(path)) co_return;
  const std::shared_ptr<CacheUpload> upload = std::move(uploads_.extract(path).mapped());
  HttpRequest asking = std::move(finalizing);
  asking.url = resolve_url(asking.url, "GetCacheEntryDownloadURL");
  asking.body = dump_json({{"key", json_string(call, "key")}, {"version", json_string(call, "version")}});
  asking.timeout = std::chrono::seconds(20);
  try {
    const HttpResponse reply = co_await http_.send(std::move(asking));
    const Json answer = try_parse_json(reply.body).value_or(Json());
    if (download_member(answer) == nullptr) throw Error("the server does not offer it yet");
    std::string url = json_string(answer, download_member(answer));
    std::optional<CacheBlob> blob = co_await describe_blob(&http_, std::move(url));
    if (!blob) throw Error("the server does not describe it");
    co_await upload->keep_as(std::move(*blob));
  } catch (const Error& error) {
    log_debug("no copy of a saved cache entry is kept: {}", error.what());
    ++count_.faults;
  }
}

}  // namespace harrier::worker
