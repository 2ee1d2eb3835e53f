#pragma once

#include "protocol/job/launch_client.hpp"

namespace harrier::worker {

/// Resolves and serves actions, with no socket. Every action is at the same commit.
class FakeActionServer final : public HttpClient {
 public:
  static constexpr const char* commit = "0123456789abcdef0123456789abcdef01234567";

  /// A job message whose actions are to be had here.
  static protocol::JobMessage job_message();
  /// A tar file with one top folder.
  static std::string archive_of(const StringMap& files);

  Task<HttpResponse> send(HttpRequest request) override;
  Task<std::unique_ptr<WebSocketSender>> open_websocket(std::string url, HttpHeaders headers) override;

  /// The files of each OWNER/REPO.
  std::map<std::string, StringMap> repositories;
  Duration resolve_time{};
  Duration download_time{};
};

}  // namespace harrier::worker
