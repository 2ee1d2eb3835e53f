#pragma once

#include <functional>
#include <vector>

#include "base/time.hpp"

namespace harrier::daemon {

/// An on-demand pool's place in the line for a host's devices.
struct WaitingPool {
  /// For each job.
  int devices = 0;
  /// Since when it has had a job waiting and started none, and how many devices others have taken meanwhile.
  SteadyClock::time_point since;
  int overtaken = 0;
  Duration patience{};
};

/// What the host has now, asked about the waiting pools by their indexes.
struct Supply {
  int devices = 0;
  std::function<bool(std::size_t)> fits;
  std::function<bool(std::size_t, std::size_t)> compete;
};

struct Admission {
  /// The pool whose job starts now; `waiting.size()` if none does.
  std::size_t next = 0;
  /// Those for which devices are being gathered.
  std::vector<std::size_t> held_for;
};

/// The largest job that fits goes first, which packs best. But a pool that is overdue goes before all, and nothing
/// that it competes with starts until it has. Updates the waiting pools for the job that it picks.
Admission admit(const std::vector<WaitingPool*>& waiting, const Supply& supply, SteadyClock::time_point now);

}  // namespace harrier::daemon
