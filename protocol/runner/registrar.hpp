#pragma once

#include <memory>
#include <string>
#include <vector>

#include "protocol/runner/registration.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

/// The right to add and remove runners.
struct AdminToken {
  enum class Kind {
    runner_token,  ///< A registration or removal token, which lasts an hour.
    access_token,  ///< A personal access token, which is exchanged for one.
    app_key,       ///< A GitHub App's private key, which is exchanged for an access token.
  };
  Kind kind = Kind::runner_token;
  std::string value;
  std::string app_id;
};

struct RunnerRequest {
  std::string name;
  std::vector<std::string> labels;
  bool default_labels = true;
  /// Empty means the default group.
  std::string group;
  bool ephemeral = false;
  /// Whether to take the place of a runner of that name.
  bool replace = false;
};

/// The Actions service of a repository, organisation or enterprise, and a short-lived right to add runners there.
struct Tenant {
  std::string url;
  std::string token;
};

/// For an App, a token of its installation at `url`; else the token itself. Throws ServiceError.
Task<std::string> access_token_of(Connection connection, GitHubUrl url, AdminToken token);

/// Throws ServiceError.
Task<Tenant> request_tenant(Connection connection, GitHubUrl url, AdminToken token);

/// Adds and removes runners, through whichever of GitHub's two flows the server chooses.
class Registrar {
 public:
  enum class Purpose { add, remove, remove_by_admin_flow };

  /// Throws ServiceError.
  static Task<std::unique_ptr<Registrar>> connect(Connection connection, GitHubUrl url, AdminToken token,
                                                  Purpose purpose);
  virtual ~Registrar() = default;

  virtual Task<Registration> add(RunnerRequest request, RsaKey key) = 0;
  /// A runner that the server no longer has is fine.
  virtual Task<> remove(Registration registration) = 0;
};

}  // namespace harrier::protocol
