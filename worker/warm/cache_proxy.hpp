#pragma once

#include "base/text/json_fwd.hpp"
#include "worker/warm/cache_upload.hpp"

namespace harrier::worker {

/// Stands between one job's actions and the server's cache, on loopback. Every call goes on to the server, which alone
/// decides what matches and who may have it. Only the signed URLs in its answers are replaced, by ones that lead here.
class CacheProxy {
 public:
  struct Server {
    /// Of the cache's versions 2 and 1. Either may be empty.
    std::string results_url;
    std::string cache_url;
    /// The job's. Whoever lacks it is refused, since other jobs can reach the port too.
    std::string token;
  };

  /// Listens at once. The pointers must outlive it. Throws Error.
  CacheProxy(const Loop& loop, Server server, HttpClient* http, link::WarmStore* store, link::WarmCount* count);

  std::uint16_t port() const { return listener_.address().port; }
  /// Until it is cancelled.
  Task<> serve() { return listener_.serve(); }
  /// Points an action's variables here. What it `saves` in version 1 goes straight to the server.
  void redirect(StringMap& variables, bool saves) const;

 private:
  Task<> answer(Exchange* exchange);
  Task<> pass_call_on(Exchange* exchange);
  /// These two change the server's answer, if they can be of use.
  Task<> offer_download(Json* answer);
  void offer_upload(const Json& call, Json& answer);
  Task<> keep_upload(HttpRequest finalizing);
  std::string origin() const { return "http://" + listener_.address().authority(); }

  Server server_;
  HttpClient& http_;
  link::WarmStore& store_;
  link::WarmCount& count_;
  /// By paths that cannot be guessed.
  std::map<std::string, CacheBlob> downloads_;
  std::map<std::string, std::shared_ptr<CacheUpload>> uploads_;
  /// By key and version.
  StringMap upload_paths_;
  HttpServer listener_;
};

}  // namespace harrier::worker
