#pragma once

#include <memory>
#include <string>

#include "base/text/text.hpp"

namespace harrier {

/// The certificate authorities that a client trusts: the system's, or those of SSL_CERT_FILE and SSL_CERT_DIR, and a
/// private one.
class TrustStore {
 public:
  virtual ~TrustStore() = default;
  /// Makes one of libcurl's easy handles verify peers against this store, which must outlive it. Throws Error.
  virtual void apply_to(void* easy) = 0;
};

/// Reads every file that only the caller may be allowed to read, so later use needs no rights.
std::unique_ptr<TrustStore> make_trust_store(const StringMap& environment, const std::string& private_ca_pem);

/// The system's own authorities, in PEM form.
std::string system_certificates();

}  // namespace harrier
