#pragma once

#include <memory>
#include <string>

#include "base/text/text.hpp"

struct ssl_ctx_st;
struct x509_store_st;
struct x509_store_ctx_st;

namespace harrier {

/// The certificate authorities that a client trusts: the system's, or those of SSL_CERT_FILE and SSL_CERT_DIR, and a
/// private one. Parsing a whole bundle takes longer than a short job, so that waits until the quick sources fail.
class TrustStore {
 public:
  /// Reads every file that only the caller may be allowed to read, so later use needs no rights.
  TrustStore(const StringMap& environment, const std::string& private_ca_pem);
  /// Makes `context` verify peers against this store, which must outlive it.
  void install_in(ssl_ctx_st* context);

 private:
  using Store = std::unique_ptr<x509_store_st, void (*)(x509_store_st*)>;
  static int verify(x509_store_ctx_st* chain, void* self);

  Store store_;
  std::string unparsed_pem_;
  bool default_file_pending_ = false;
};

/// How many PEM certificates the text holds.
std::size_t count_certificates(std::string_view pem);

}  // namespace harrier
