#pragma once

#include <string>

#include "base/net/url.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

/// A resource of the pipelines service, and the API version that Harrier asks of it.
struct Resource {
  std::string_view location;
  std::string_view version;
  int preview;
};

inline constexpr Resource pools_resource{"a8c47e17-4d56-4a56-92bb-de7ea7dc65be", "5.1", 1};
inline constexpr Resource agents_resource{"e298ef32-5878-4cab-993c-043836571f42", "6.0", 2};
inline constexpr Resource sessions_resource{"134e239e-2df3-4794-a6f6-24f1f19ec8dc", "5.1", 1};
inline constexpr Resource messages_resource{"c3a054f6-7a8a-49c0-944e-3a8e5d7adfd7", "6.0", 1};
inline constexpr Resource message_deletion_resource{"c3a054f6-7a8a-49c0-944e-3a8e5d7adfd7", "5.1", 1};
inline constexpr Resource job_message_resource{"25adab70-1379-4186-be8e-b643061ebe3a", "6.0", 1};
inline constexpr Resource job_requests_resource{"fc825784-c92a-4299-9221-998a02d1b54f", "5.1", 1};
inline constexpr Resource refresh_resource{"13b5d709-74aa-470b-a8e9-bf9f3ded3f18", "6.0", 1};
inline constexpr Resource update_state_resource{"8cc1b02b-ae49-4516-b5ad-4f9b29967c30", "5.1", 1};
inline constexpr Resource records_resource{"8893bc5b-35b2-4be7-83cb-99e683551db4", "5.1", 1};
inline constexpr Resource feed_resource{"858983e4-19bd-4c5e-864c-507b59b58b12", "5.1", 1};
inline constexpr Resource logs_resource{"46f5667d-263a-4684-91b1-dff7fdcf64e2", "5.1", 1};
inline constexpr Resource attachments_resource{"7898f959-9cdf-4096-b29e-7f293031629e", "5.1", 1};
inline constexpr Resource events_resource{"557624af-b29e-4c20-8ab0-0399d2204f3f", "2.0", 1};
inline constexpr Resource action_download_resource{"27d7f831-88c1-4719-8ca1-6a061dad90eb", "6.0", 1};

/// The pipelines service, whose paths are the server's choice and come from its location service.
class PipelinesClient : public ServiceClient {
 public:
  PipelinesClient(Connection connection, std::shared_ptr<Credential> credential, std::string base_url);

  /// Learns the paths, once. Call it before request().
  Task<> locate(RetryPolicy policy = {});
  HttpRequest request(std::string method, const Resource& resource, const IgnoreCaseMap<std::string>& route,
                      const QueryPairs& query, const Json& body) const;

 private:
  struct Location {
    std::string path;
    std::string max_version;
    std::int64_t resource_version;
  };

  std::string base_url_;
  std::string correlation_id_;
  IgnoreCaseMap<Location> locations_;
};

}  // namespace harrier::protocol
