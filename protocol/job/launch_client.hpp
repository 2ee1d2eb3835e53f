#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/job/job_message.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

/// An action's repository at one commit.
struct ResolvedAction {
  /// As the step spells them.
  std::string name;
  std::string ref;
  std::string resolved_name;
  std::string commit;
  std::string archive_url;
  /// For the download; may be empty.
  std::string token;
};

/// Finds and downloads a job's actions. Every call throws ServiceError.
class LaunchClient {
 public:
  /// `job` must outlive it.
  LaunchClient(Connection connection, const JobMessage* job) : connection_(std::move(connection)), job_(job) {}

  /// One result for each reference, in their order.
  Task<std::vector<ResolvedAction>> resolve(std::vector<workflow::ActionReference> references) const;
  /// One attempt.
  Task<> download(ResolvedAction action, std::function<void(std::string_view)> on_bytes) const;

 private:
  Task<Json> ask_launch(std::vector<workflow::ActionReference> references) const;
  Task<Json> ask_plan(std::vector<workflow::ActionReference> references) const;

  Connection connection_;
  const JobMessage* job_;
};

/// The form in which git and downloads present a token; a secret in itself.
std::string basic_credential(std::string_view token);

}  // namespace harrier::protocol
