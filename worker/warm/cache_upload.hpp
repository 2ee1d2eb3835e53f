#pragma once

#include <map>

#include "base/net/http.hpp"
#include "base/net/http_server.hpp"
#include "worker/warm/cache_copy.hpp"

namespace harrier::worker {

/// Of a request or a reply that is passed on: those that are not about the connection.
HttpHeaders end_to_end_headers(const IgnoreCaseMap<std::string>& headers);
Reply reply_like(HttpResponse response);

/// Passes one entry's upload on to the server, and holds on to the bytes that the server has taken.
class CacheUpload {
 public:
  /// `url` is the signed one. The pointers must outlive it.
  CacheUpload(std::string url, HttpClient* http, link::WarmStore* store)
      : url_(std::move(url)), http_(*http), store_(*store) {}

  /// Any of Azure's calls for a block blob. Throws NetworkError.
  Task<> pass_on(Exchange* exchange);
  /// Keeps the bytes as the copy of `blob`, if that is the very blob that this has uploaded. Throws Error if not.
  Task<> keep_as(CacheBlob blob);

 private:
  /// Sets the request's body. Null if the disk could not take it, so that it is in memory.
  Task<std::shared_ptr<WarmDraft>> receive(Exchange* exchange, HttpRequest* request, Mutex::Turn* memory);

  std::string url_;
  HttpClient& http_;
  link::WarmStore& store_;
  /// By their ids; an entry that came in one piece has an empty one.
  std::map<std::string, std::shared_ptr<WarmDraft>> blocks_;
  /// What the server has made the blob of, and what it then called that.
  std::vector<std::shared_ptr<WarmDraft>> committed_;
  std::string etag_;
  /// One block at a time is in memory.
  Mutex memory_;
};

}  // namespace harrier::worker
