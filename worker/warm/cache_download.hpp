#pragma once

#include "base/net/http.hpp"
#include "base/net/http_server.hpp"
#include "worker/warm/cache_copy.hpp"

namespace harrier::worker {

/// Asks the server what is behind a signed URL. Nothing if it does not say, or cannot send parts of it.
Task<std::optional<CacheBlob>> describe_blob(HttpClient* http, std::string url);

/// Answers with the blob: from the host's copy as far as that is sound, and otherwise from the server, of which it then
/// keeps a copy if it can.
Task<> send_blob(CacheBlob blob, Exchange* exchange, HttpClient* http, link::WarmStore* store, link::WarmCount* count);

}  // namespace harrier::worker
