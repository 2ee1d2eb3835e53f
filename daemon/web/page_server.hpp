#pragma once

#include "base/net/http_server.hpp"
#include "base/text/json_fwd.hpp"
#include "daemon/state/settings.hpp"

namespace harrier::daemon {

/// Serves the page for a state folder, in the daemon or beside it.
///
/// It promises that only the holder of the token learns or changes anything. Jobs can reach loopback, and so can any
/// site that the operator's browser has open. So the token travels in a header and never in a cookie, which a browser
/// would also send to a job's own port, and a request for a foreign host name or from a foreign origin is refused.
class PageServer {
 public:
  /// Listens at once. `state` must outlive it. Throws Error.
  PageServer(const Loop& loop, const StateFolder* state, config::WebSettings settings);

  /// As in a URL.
  std::string address() const { return server_.address().authority(); }
  /// Until it is cancelled.
  Task<> serve() { return server_.serve(); }

 private:
  Task<> answer(Exchange* exchange);
  Task<Reply> answer_call(Exchange* exchange);
  Task<Json> describe_present();
  Task<Json> ask_history(std::string question, IgnoreCaseMap<std::string> query);
  bool is_own_request(const RequestHead& request) const;
  bool is_token(std::string_view given) const;

  const StateFolder& state_;
  config::WebSettings settings_;
  /// One question at a time bounds the threads and the memory that pages can take.
  Mutex asking_;
  HttpServer server_;
};

/// The stored one, which is made if there is none or `renew` is set. Throws Error.
std::string page_token(const StateFolder& state, bool renew = false);
/// Follows `[web]` until it is cancelled, and keeps `*address` up to date. The pointers must outlive it.
Task<> serve_page_as_configured(const StateFolder* state, const Settings* settings, std::string* address);

}  // namespace harrier::daemon
