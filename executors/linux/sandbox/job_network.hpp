#pragma once

#include "base/os/process.hpp"

namespace harrier::executors {

/// A job's own network namespace. It has the host's IPv4 addresses as its own, so the host's name leads to the job, and
/// slirp4netns carries what it sends anywhere else. What can fail throws Error.
class JobNetwork {
 public:
  JobNetwork();

  /// Starts slirp4netns, unless the host has no network but its loopback.
  Task<> connect();
  /// Runs `work` with this thread in the job's network.
  void inside(const std::function<void()>& work) const;

 private:
  void return_to_host() const;

  std::vector<std::string> addresses_;
  Fd host_;
  Fd own_;
  /// slirp4netns ends when this closes, however this process ends.
  Fd lifeline_;
  std::optional<Process> carrier_;
};

}  // namespace harrier::executors
