#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/net/http.hpp"
#include "hub/runs/event_log.hpp"
#include "hub/runs/submission.hpp"

namespace harrier::hub {

/// How to reach a hub as its owner.
struct HubAccess {
  std::string url;
  std::string token;
  /// Empty if the system trusts the hub's certificate.
  std::string ca_pem;
};

/// One run on a hub, over the hub's API.
class RunClient {
 public:
  RunClient(const Loop& loop, HubAccess access);

  /// Sends the commits of `source` to a hub that cannot read them where they lie. `scratch` is a name to use.
  Task<> push(Source* source, fs::path scratch);
  /// Throws UsageError if the hub finds fault with the workflow or its inputs.
  Task<> submit(Submission submission);
  /// Waits for the next events; there may be none after a long silence. Rides out a short outage.
  Task<std::vector<RunEvent>> next_events();
  Task<> cancel(bool force);

  /// 0 until it is submitted.
  std::int64_t run_id() const { return run_id_; }

 private:
  Task<HttpResponse> call(std::string method, std::string path, std::string body);

  HubAccess access_;
  std::unique_ptr<HttpClient> http_;
  std::int64_t run_id_ = 0;
  std::uint64_t offset_ = 0;
  EventDecoder decoder_;
};

}  // namespace harrier::hub
