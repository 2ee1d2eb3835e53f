#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/net/url.hpp"
#include "base/text/json_fwd.hpp"

namespace harrier::container {

/// Holds what the engine builds for a job to the job's limits.
struct BuildLimits {
  /// From the engine's reply to /info.
  void learn_engine(const Json& info, bool is_podman);
  /// What must be set in the query of a POST to /build. Lower limits that its `target` asks for stand.
  QueryPairs parameters(std::string_view target = {}) const;

  /// The path of a cgroup that has all of the limits; empty if there is none that this engine can use.
  std::string cgroup;
  /// All that the classic builder takes without that. Zero means none.
  std::uint64_t memory = 0;
  double cpus = 0;
  /// The classic builder then wants the name of a slice, and no path.
  bool engine_uses_systemd = false;
};

}  // namespace harrier::container
