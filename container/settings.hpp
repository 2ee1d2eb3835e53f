#pragma once

#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "base/time.hpp"

namespace harrier::container {

/// `newer` pulls as `always` does, but makes do with the image that is here when the registry cannot give one.
enum class PullPolicy { newer, always, missing, never };

/// The operator's choices for a pool's containers.
struct Settings {
  /// Whether jobs may use the engine at all, which gives them root on this host.
  bool enabled = platform().has_linux_kernel;
  /// The engine's address; empty means wherever Docker's client would find it.
  std::string host;
  /// Whether the pool takes jobs only while the engine answers.
  bool required = false;
  /// For jobs that have no `container:`.
  std::string default_image;
  /// FROM to TO, as rewrite_image() takes them.
  StringMap rewrites;
  PullPolicy pull = PullPolicy::newer;
  /// A pull that reports nothing new for this long starts again.
  Duration pull_stall = std::chrono::minutes(3);
  Duration health_timeout = std::chrono::minutes(15);
  bool allow_privileged = true;
  bool allow_host_mounts = true;
  /// Whether steps may call the engine themselves, through the job's proxy.
  bool step_access = true;
  /// Whether steps also see the containers that no job made.
  bool show_host_containers = false;
  /// How NVIDIA's GPUs get in: `auto`, or the name of a mode.
  std::string nvidia = "auto";
  bool step_helper = true;
  /// Zero means that of the host's default route.
  int mtu = 0;
  /// More Node programs for containers, such as a build for musl.
  std::vector<fs::path> node;
  /// The script that stands in for the engine.
  fs::path hooks;
};

/// On each container and network: the state folder, and the folder of the runner whose job made it.
inline constexpr std::string_view state_label = "harrier.state";
inline constexpr std::string_view runner_label = "harrier.runner";
/// Tells two state folders at one path apart, as in two containers. The first release set none.
inline constexpr std::string_view state_id_label = "harrier.state-id";

/// What a worker is told, in `Assignment::docker`.
struct JobAccess {
  Settings settings;
  /// The containers, networks and volumes that carry these are removed when the job ends.
  StringMap labels;
  /// Whether those that steps make outlive the job instead.
  bool keeps_deployments = false;
};

/// Adds `FROM=TO`, or the two halves, to the rewrites. Throws UsageError.
void add_rewrite(std::string_view rule, Settings& settings);
void add_rewrite(std::string_view from, std::string_view to, Settings& settings);

/// In the order of PullPolicy.
const std::vector<std::string>& pull_policy_names();
/// Throws Error for any other word.
PullPolicy parse_pull_policy(std::string_view word);

/// An image that was asked for, by its id before and after any pull.
struct ImageUse {
  std::string name;
  /// Empty if the engine had none of that name.
  std::string earlier_id;
  std::string id;
};

}  // namespace harrier::container
