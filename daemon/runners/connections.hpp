#pragma once

#include <map>
#include <memory>

#include "base/net/curl_client.hpp"
#include "daemon/runners/runner_versions.hpp"

namespace harrier::daemon {

/// How runners reach their servers, and what they say that they are.
class Connections {
 public:
  using MakeClient = std::function<std::unique_ptr<HttpClient>(const HttpClientOptions&)>;

  /// The pointers must outlive it.
  Connections(const StateFolder* state, const Settings* settings, MakeClient make_client);
  /// Over the network.
  Connections(const Loop& loop, const StateFolder* state, const Settings* settings);
  Connections(const Connections&) = delete;

  /// Valid as long as this object.
  protocol::Connection for_runner(const StoredRunner& runner);
  RunnerVersions& versions() { return versions_; }

 private:
  HttpClient* client_for(const StoredRunner& runner);

  const Settings& settings_;
  MakeClient make_client_;
  /// By the CA that they trust.
  std::map<std::string, std::unique_ptr<HttpClient>> clients_;
  RunnerVersions versions_;
};

}  // namespace harrier::daemon
