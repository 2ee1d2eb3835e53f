#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"

namespace harrier::link {

/// Which jobs a pool runs, and for how long. An empty list allows all; in a pattern, `*` stands for anything.
struct JobPolicy {
  std::vector<std::string> repositories;
  std::vector<std::string> events;
  std::vector<std::string> refs;
  bool forks = true;
  /// Zero means none.
  Duration max_time{};
  /// How long a failed job's world stays for `harrier shell`.
  Duration hold_on_failure{};
};

}  // namespace harrier::link
