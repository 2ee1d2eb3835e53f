#pragma once

#include <memory>
#include <string>

#include "hub/options.hpp"

namespace harrier::hub {

/// The server side of GitHub's runner protocol, with all that jobs and their actions call, on one TLS port.
class Hub {
 public:
  /// Listens at once. A standing hub then writes `ca.pem`, `token` and, last, `url` into its folder.
  Hub(const Loop& loop, HubOptions options);
  ~Hub();

  /// Such as "https://127.0.0.1:8470".
  const std::string& url() const;
  const std::string& admin_token() const;
  const std::string& ca_pem() const;
  void add_runner_group(const std::string& name);

  /// Serves until it is cancelled.
  Task<> serve();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace harrier::hub
