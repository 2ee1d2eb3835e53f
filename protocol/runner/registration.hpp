#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/crypto/crypto.hpp"

namespace harrier::protocol {

/// A repository, organisation or enterprise, by the URL that a browser shows for it.
struct GitHubUrl {
  /// With no trailing slash or ".git".
  std::string text;
  /// The base of the REST API.
  std::string api;
  /// `repos/OWNER/REPO`, `orgs/ORG` or `enterprises/NAME`.
  std::string scope;
  /// Whether GitHub hosts it, as opposed to an Enterprise Server or a hub.
  bool hosted = false;

  /// Throws UsageError.
  static GitHubUrl parse(std::string_view url);
};

/// Where a runner's session is to be had.
struct SessionAddress {
  std::int64_t group_id = 0;
  std::string pipelines_url;
  /// Empty if the session starts at the pipelines service.
  std::string broker_url;
};

/// All that a runner needs to be itself.
struct Registration {
  std::string github_url;
  std::int64_t id = 0;
  std::string name;
  std::int64_t group_id = 0;
  /// Empty for a just-in-time runner, which is not told them.
  std::vector<std::string> labels;
  bool ephemeral = false;
  /// Whether the runner-admin API registered it, and so must remove it.
  bool admin_flow = false;

  std::string pipelines_url;
  /// Empty if the session starts at the pipelines service.
  std::string broker_url;
  /// Where the server has since told it to go. That is tried first.
  std::optional<SessionAddress> migrated_address;

  std::string client_id;
  std::string authorization_url;
  /// Where to post the assertion, if not to its audience.
  std::string token_url;
  /// Tried first for the broker and the run service, if set.
  std::string migrated_authorization_url;
  RsaPadding padding = RsaPadding::pss;
  std::optional<RsaKey> key;
};

/// `self-hosted`, `Linux` and the architecture.
std::vector<std::string> default_labels();

/// Decodes the value of `--jitconfig`. Throws a UsageError that never quotes it.
Registration parse_jit_config(std::string_view encoded);

}  // namespace harrier::protocol
