#pragma once

#include "base/async/async.hpp"
#include "base/os/files.hpp"

namespace harrier::worker {

/// The job's masked log as a file on the host, for `harrier logs`. A failure to write it touches nothing else.
class LogCopy {
 public:
  /// With no descriptor it keeps nothing.
  LogCopy(Fd file, std::uint64_t limit) : file_(std::move(file)), room_(limit == 0 ? ~std::uint64_t{0} : limit) {}
  LogCopy(const LogCopy&) = delete;
  ~LogCopy() { flush(); }

  void add(std::string_view timestamp, std::string_view text);
  /// Writes what has been added soon after, until it is cancelled.
  Task<> run();

 private:
  void flush();

  Fd file_;
  std::uint64_t room_;
  std::string pending_;
  Notifier added_;
};

}  // namespace harrier::worker
