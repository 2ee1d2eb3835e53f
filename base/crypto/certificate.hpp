#pragma once

#include <string>
#include <vector>

namespace harrier {

/// A certificate and its private key, both as PEM.
struct Certificate {
  std::string certificate_pem;
  std::string key_pem;
};

/// A new self-signed authority, valid for twenty years. Its key is P-256, which takes no time to make.
Certificate make_certificate_authority(const std::string& name);

/// A TLS server's certificate for `hosts` (names and IP addresses, at least one), valid as long as `authority` is.
Certificate issue_server_certificate(const Certificate& authority, const std::vector<std::string>& hosts);

}  // namespace harrier
