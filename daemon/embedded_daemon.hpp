#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/async/async.hpp"
#include "config/config.hpp"

namespace harrier::daemon {

/// The most runners that are made on demand for one set of labels.
inline constexpr std::size_t max_runners_on_demand = 16;

struct EmbeddedOptions {
  fs::path state_dir;
  /// The hub's URL for the repository, as `harrier register --url` takes it.
  std::string url;
  /// A registration token.
  std::string token;
  std::string ca_pem;
  /// Its `[github]` table and job user are ignored. With no pools, runners are made on demand.
  config::Config config;
  /// See Settings::Values::read_for_self_test().
  bool is_self_test = false;
};

/// What a job's `runs-on` asks for.
struct RunnerDemand {
  std::vector<std::string> labels;
  std::string group;
};

/// The daemon inside `harrier run`. Its runners register and take jobs over the wire like any others; they last for
/// one run, and their steps run as the user who started it. Several may share a state folder.
class EmbeddedDaemon {
 public:
  EmbeddedDaemon(const Loop& loop, EmbeddedOptions options);
  ~EmbeddedDaemon();

  /// Serves until it is cancelled, which cancels the running jobs and waits for them: keep the hub up until it has
  /// ended. Throws if a runner cannot be registered.
  Task<> run();
  /// Ends when every runner of the configured pools is registered; at once if there are none.
  Task<> wait_for_pools();
  bool makes_runners_on_demand() const;
  /// Tells it every job that waits for a runner, and the runners that have one, both as the hub saw them at one moment.
  /// Call it whenever either changes. Pools ignore it.
  void set_queue(std::vector<RunnerDemand> queued_jobs, std::set<std::string> busy_runners);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace harrier::daemon
