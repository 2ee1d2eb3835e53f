#pragma once

#include <string>
#include <vector>

#include "base/net/url.hpp"
#include "base/text/text.hpp"

namespace harrier {

/// A proxy's URL as people write it, with a password whose `#`, `@` or `/` may not be encoded.
struct ProxyAddress {
  static ProxyAddress parse(std::string_view text);

  /// With no credentials, so fit to show.
  std::string url;
  /// As they were written.
  std::string user;
  std::string password;

  /// libcurl would otherwise dial 1080.
  std::string url_with_port() const;
};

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
