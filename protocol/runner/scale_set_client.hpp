#pragma once

#include <optional>
#include <vector>

#include "protocol/runner/registrar.hpp"

// GitHub's runner scale sets. Every call throws ServiceError.
namespace harrier::protocol {

struct ScaleSetSpec {
  std::string name;
  /// Empty means the default group.
  std::string group;
  /// Beside its name.
  std::vector<std::string> labels;
};

struct JitRunner {
  std::int64_t id = 0;
  /// The value of `--jitconfig`.
  std::string config;
};

/// One message of a scale set's queue.
struct Demand {
  /// The jobs that wait for a runner of the set, and those that run on one.
  int assigned_jobs = 0;
  /// The runners that have begun a job, and those that have ended one.
  std::vector<std::int64_t> started;
  std::vector<std::int64_t> completed;
};

/// Manages the scale sets and their runners at one URL.
class ScaleSetClient {
 public:
  ScaleSetClient(const Connection& connection, GitHubUrl url, AdminToken token);

  /// Creates the set, or takes over the one of that name. Returns its id.
  Task<std::int64_t> ensure_set(ScaleSetSpec spec) const;
  Task<> remove_set(std::int64_t set) const;
  Task<> close_session(std::int64_t set, std::string session) const;

  Task<JitRunner> create_runner(std::int64_t set, std::string name) const;
  /// False if it has a job, and so stays. With an `id` of zero it is found by its name.
  Task<bool> remove_runner(std::int64_t id, std::string name) const;

  const std::string& url() const { return url_; }

 private:
  friend class ScaleSetSession;
  class TenantCredential;

  Task<HttpRequest> request(std::string method, std::string path, Json body) const;
  Task<Json> call(std::string method, std::string path, Json body, std::string attempt, std::string required) const;
  Task<> remove(std::string path, std::string attempt) const;

  std::string url_;
  std::shared_ptr<TenantCredential> credential_;
  ServiceClient client_;
};

/// The queue of one scale set, which has one session at most.
class ScaleSetSession {
 public:
  ScaleSetSession(ScaleSetClient client, std::int64_t set) : admin_(std::move(client)), set_(set) {}

  Task<Demand> open();
  const std::string& id() const { return id_; }
  /// One long poll. `capacity` is the most jobs that the set should have at once.
  Task<std::optional<Demand>> poll(int capacity);
  /// Acquires the jobs that the last message had on offer, and deletes it.
  Task<> settle();

 private:
  Task<Json> renew(std::string method, Json body);
  /// With the queue's token, which is renewed if the server asks.
  Task<HttpResponse> call_queue(HttpRequest request, std::string attempt);

  ScaleSetClient admin_;
  std::int64_t set_;
  std::string id_;
  std::string queue_url_;
  std::string queue_token_;
  std::int64_t last_message_ = 0;
  bool is_settled_ = true;
  std::vector<std::int64_t> available_;
};

}  // namespace harrier::protocol
