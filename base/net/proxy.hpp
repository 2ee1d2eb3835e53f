#pragma once

#include <string>
#include <vector>

#include "base/net/url.hpp"
#include "base/text/text.hpp"

namespace harrier {

/// `http_proxy`, `https_proxy` and `no_proxy` as the official runner reads them, plus addresses and CIDR ranges.
struct ProxySettings {
  std::string http;
  std::string https;
  std::string bypass;

  /// Lower case wins over upper case.
  static ProxySettings from_environment(const StringMap& environment);
  /// Empty for a direct connection.
  std::string proxy_for(const Url& target) const;
  /// Sets both spellings of each variable that is in use.
  void export_to(StringMap& environment) const;
  /// What must not show in a log.
  std::vector<std::string> passwords() const;
};

}  // namespace harrier
