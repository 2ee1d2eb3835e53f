#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "base/net/http_server.hpp"
#include "base/text/text.hpp"

namespace harrier::hub {

/// Which of GitHub's two ways of registering a runner the hub chooses for its clients.
enum class RegistrationFlow { pipelines, runner_admin };

struct HubOptions {
  /// STATE/hub.
  std::filesystem::path folder;
  ListenAddress listen;
  /// A standing hub keeps its keys and runners in `folder`, and only one may use it. The embedded one keeps them in
  /// memory, shares the folder with any number of others, and reads a run's repository where it lies.
  bool standing = false;
  /// More names and addresses for its certificate.
  std::vector<std::string> host_names;

  /// Holds owner/repo folders; may be empty.
  std::filesystem::path actions_folder;
  /// Where the repositories that `actions_folder` lacks come from.
  std::string actions_url = "https://github.com";
  /// Variables for every job's message, beside or in place of the feature flags that github.com sends.
  IgnoreCaseMap<std::string> features;

  /// Beside "Default".
  std::vector<std::string> runner_groups;
  /// A job that no registered runner matches stays queued, as on GitHub, instead of failing.
  bool wait_for_runners = false;

  RegistrationFlow registration_flow = RegistrationFlow::pipelines;
  /// Registration leaves the broker off, and the legacy poll sends the runner on to it.
  bool broker_migration = false;
  /// Jobs go out in the legacy protocol, as from an Enterprise Server.
  bool legacy = false;
  /// Empty for none.
  std::string minimum_runner_version;
  std::chrono::seconds lock_time{600};
  std::chrono::seconds poll_time{50};
  /// How long a session outlives its last poll.
  std::chrono::seconds session_time{120};
  /// How long a scale set has to start a job that it acquired.
  std::chrono::seconds assignment_time{600};
  std::chrono::seconds token_time{3000};
};

}  // namespace harrier::hub
