#pragma once

#include <cstdint>

#include "base/async/async.hpp"

namespace harrier::container {

struct JobPort {
  std::uint16_t number = 0;
  bool is_udp = false;

  auto operator<=>(const JobPort&) const = default;
};

/// The ports of a job that has a network of its own, while the engine publishes ports on the host's.
class JobPorts {
 public:
  virtual ~JobPorts() = default;

  /// The job's port then leads to `host_port` of the host's loopback, wherever it led before. Throws Error if a process
  /// of the job listens there.
  virtual Task<> forward(JobPort port, std::uint16_t host_port) = 0;
  virtual Task<> withdraw(JobPort port) = 0;
  /// Lets the job reach the servers that the host has now, which it otherwise does within a second.
  virtual Task<> refresh() = 0;
};

}  // namespace harrier::container
