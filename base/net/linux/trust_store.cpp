#include "base/net/trust_store.hpp"

#include <curl/curl.h>
#include <openssl/ssl.h>

#include "base/error.hpp"
#include "base/net/certificate_files.hpp"

namespace harrier {
namespace {

bool is_system_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::equivalent(folder, X509_get_default_cert_dir(), ignored);
}

/// Parsing a whole bundle takes longer than a short job, so that waits until the quick sources fail.
class OpenSslStore final : public TrustStore {
 public:
  OpenSslStore(const StringMap& environment, const std::string& private_ca_pem);
  void apply_to(void* easy) override;

 private:
  static CURLcode on_tls_context(CURL*, void* context, void* self);
  static int verify(x509_store_ctx_st* chain, void* self);

  std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store_;
  std::string unparsed_pem_;
  bool default_file_pending_ = false;
};

OpenSslStore::OpenSslStore(const StringMap& environment, const std::string& private_ca_pem)
    : store_(X509_STORE_new(), X509_STORE_free) {
  add_certificates(store_.get(), private_ca_pem);
  const std::string file = value_or_empty(environment, "SSL_CERT_FILE");
  default_file_pending_ = file.empty();
  if (!file.empty()) unparsed_pem_ = read_certificates(file);

  std::vector<std::string> folders = split_list(value_or_empty(environment, "SSL_CERT_DIR"), ":");
  if (folders.empty()) folders.emplace_back(X509_get_default_cert_dir());
  for (const std::string& folder : folders) {
    if (is_system_folder(folder)) {
      X509_STORE_load_path(store_.get(), folder.c_str());
      continue;
    }
    // .NET reads every file there, whether or not it is named by its hash.
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
      if (is_file(entry.path())) unparsed_pem_ += read_certificates(entry.path());
    }
  }
}

void OpenSslStore::apply_to(void* easy) {
  for (const CURLoption built_in : {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH})
    curl_easy_setopt(easy, built_in, static_cast<const char*>(nullptr));
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, this);
  if (curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context) != CURLE_OK)
    throw Error("this libcurl does not use OpenSSL; Harrier needs its OpenSSL build, 7.81 or later");
}

CURLcode OpenSslStore::on_tls_context(CURL*, void* context, void* self) {
  SSL_CTX_set1_cert_store(static_cast<SSL_CTX*>(context), static_cast<OpenSslStore*>(self)->store_.get());
  SSL_CTX_set_cert_verify_callback(static_cast<SSL_CTX*>(context), verify, self);
  return CURLE_OK;
}

int OpenSslStore::verify(x509_store_ctx_st* chain, void* self) {
  auto& trust = *static_cast<OpenSslStore*>(self);
  if (trust.default_file_pending_ || !trust.unparsed_pem_.empty()) {
    const std::unique_ptr<X509_STORE_CTX, void (*)(X509_STORE_CTX*)> trial(X509_STORE_CTX_new(), X509_STORE_CTX_free);
    if (X509_STORE_CTX_init(trial.get(), trust.store_.get(), X509_STORE_CTX_get0_cert(chain),
                            X509_STORE_CTX_get0_untrusted(chain)) != 1 ||
        X509_verify_cert(trial.get()) != 1) {
      if (std::exchange(trust.default_file_pending_, false)) {
        X509_STORE_load_file(trust.store_.get(), X509_get_default_cert_file());
      }
      add_certificates(trust.store_.get(), std::exchange(trust.unparsed_pem_, {}));
    }
  }
  return X509_verify_cert(chain) == 1 ? 1 : 0;
}

}  // namespace

std::unique_ptr<TrustStore> make_trust_store(const StringMap& environment, const std::string& private_ca_pem) {
  return std::make_unique<OpenSslStore>(environment, private_ca_pem);
}

std::string system_certificates() {
  return read_file_if_present("/etc/ssl/certs/ca-certificates.crt").value_or("");
}

}  // namespace harrier
