#pragma once

#include <memory>
#include <string>

#include "base/net/http.hpp"

namespace harrier {

struct HttpClientOptions {
  /// Trusted beside the system's authorities. TLS is always verified.
  std::string private_ca_pem;
  /// Where the proxy variables, SSL_CERT_FILE and SSL_CERT_DIR are read; this process's own if absent.
  std::optional<StringMap> environment;
  /// Lets a request wait for a connection that is in use. Not for a client that holds long polls.
  bool shares_connections = false;
};

/// libcurl on the event loop, with connections kept for reuse. It must outlive its requests and WebSockets.
std::unique_ptr<HttpClient> make_http_client(const Loop& loop, const HttpClientOptions& options = {});

}  // namespace harrier
