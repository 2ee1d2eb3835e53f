#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/json_fwd.hpp"
#include "base/text/text.hpp"
#include "base/time.hpp"

namespace harrier::hub {

struct Runner {
  std::int64_t id = 0;
  std::string name;
  /// "repos/OWNER/REPO", "orgs/ORG" or "enterprises/ENT", in lower case. Names are unique within one.
  std::string scope;
  std::int64_t group_id = 1;
  /// Each with its type, `system` or `user`.
  IgnoreCaseMap<std::string> labels;
  std::string version;
  std::string os_description;
  bool ephemeral = false;
  bool disable_update = false;
  /// Of its public key.
  std::string modulus;
  std::string exponent;
  /// New with each key.
  std::string client_id;
  /// The audience of its assertions.
  std::string authorization_url;
  /// If not zero, it takes only the jobs that this scale set has acquired.
  std::int64_t scale_set = 0;
};

/// The pattern of its runners: an id, a name, a scope, a group and labels.
using ScaleSet = Runner;

/// A runner's claim to its messages. It has one at most.
struct Session {
  std::string id;
  int open_polls = 0;
  /// When it ends, unless a poll is open then.
  SteadyClock::time_point expires;
  /// The job last acquired under it. While that runs it is offered no other, whatever status it reports.
  std::string job;
  /// In the legacy protocol: the AES key, the last message's id, and the job that it offered.
  std::string key;
  std::int64_t last_message = 0;
  std::string offered_job;
  /// The job whose cancellation was sent last, when, and to a poll of which status.
  std::string cancelled_job;
  SteadyClock::time_point cancelled_at;
  bool cancelled_while_busy = false;

  bool is_live() const { return open_polls > 0 || SteadyClock::now() < expires; }
};

/// Keeps a session alive for one scope.
class OpenPoll {
 public:
  OpenPoll(std::shared_ptr<Session> session, std::chrono::seconds session_time)
      : session_(std::move(session)), session_time_(session_time) {
    ++session_->open_polls;
  }
  OpenPoll(const OpenPoll&) = delete;
  ~OpenPoll() {
    --session_->open_polls;
    session_->expires = SteadyClock::now() + session_time_;
  }

 private:
  std::shared_ptr<Session> session_;
  std::chrono::seconds session_time_;
};

/// Reads a request's `[{name, type}]`, or plain names.
IgnoreCaseMap<std::string> decode_labels(const Json& labels);

/// What is wrong with a runner that a client asks for; empty if nothing.
std::string fault_of(const Runner& runner);
std::string fault_in_name_or_labels(const Runner& runner);

/// The registered runners, their groups and their scale sets.
class Runners {
 public:
  /// Kept in `folder`, if there is one.
  explicit Runners(std::optional<fs::path> folder);

  const std::map<std::int64_t, Runner>& all() const { return runners_; }
  /// Null if there is none. The pointer does not outlast a co_await.
  const Runner* find(std::int64_t id) const;
  const Runner* find_by_client(std::string_view client_id) const;
  const Runner* find_by_name(std::string_view scope, std::string_view name) const;

  /// Adds the runner, or replaces the one of its id; either way it gets a new client id.
  const Runner& store(Runner runner);
  void remove(std::int64_t id);

  /// Null if the runner has none, or it has expired.
  std::shared_ptr<Session> live_session(std::int64_t runner_id) const;
  /// Null ends the runner's session, as replacing or removing the runner does.
  void set_session(std::int64_t runner_id, std::shared_ptr<Session> session) {
    sessions_[runner_id] = std::move(session);
  }

  /// A group's id is its place here, from 1. The first is "Default".
  const std::vector<std::string>& groups() const { return groups_; }
  bool has_group(std::int64_t id) const { return id >= 1 && id <= std::ssize(groups_); }
  const std::string& group_of(const Runner& runner) const;
  /// Does nothing if the group exists.
  void add_group(const std::string& name);

  const std::map<std::int64_t, ScaleSet>& scale_sets() const { return scale_sets_; }
  /// Adds the set, or replaces the one of its id.
  const ScaleSet& store_scale_set(ScaleSet set);
  void remove_scale_set(std::int64_t id);

  bool matches(const Runner& runner, const std::vector<std::string>& labels, std::string_view group) const;
  /// Whether a registered runner or a scale set matches, or an ephemeral one did, whose successor may be on its way.
  bool may_match(const std::vector<std::string>& labels, std::string_view group) const;
  /// The kinds of runner there are, such as "[self-hosted, gpu]", for a message.
  std::string describe() const;

 private:
  fs::path file_of(std::int64_t id) const;
  void index(Runner runner);
  void save_scale_sets() const;

  std::optional<fs::path> folder_;
  std::vector<std::string> groups_{"Default"};
  std::map<std::int64_t, Runner> runners_;
  std::map<std::string, std::int64_t, std::less<>> by_client_;
  std::map<std::int64_t, std::shared_ptr<Session>> sessions_;
  /// The last of each kind, by kind.
  std::map<std::string, Runner> spent_;
  std::int64_t last_id_ = 0;
  std::map<std::int64_t, ScaleSet> scale_sets_;
  std::int64_t last_set_id_ = 0;
};

}  // namespace harrier::hub
