#include "base/net/trust_store.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509_vfy.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/files.hpp"
#include "base/text/unicode.hpp"

namespace harrier {
namespace {

std::size_t add_certificates(X509_STORE* store, std::string_view pem) {
  const std::unique_ptr<BIO, void (*)(BIO*)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                    BIO_free_all);
  std::size_t count = 0;
  while (source && BIO_eof(source.get()) == 0) {
    X509* certificate = PEM_read_bio_X509_AUX(source.get(), nullptr, nullptr, nullptr);
    if (certificate == nullptr) continue;
    if (store != nullptr) X509_STORE_add_cert(store, certificate);
    X509_free(certificate);
    ++count;
  }
  ERR_clear_error();
  return count;
}

std::string read_certificates(const fs::path& path) {
  try {
    return decode_text_file(read_file(path)) + '\n';
  } catch (const Error& error) {
    log_warning("{}; check SSL_CERT_FILE and SSL_CERT_DIR", error.what());
    return {};
  }
}

bool is_system_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::equivalent(folder, X509_get_default_cert_dir(), ignored);
}

}  // namespace

std::size_t count_certificates(std::string_view pem) {
  return add_certificates(nullptr, pem);
}

TrustStore::TrustStore(const StringMap& environment, const std::string& private_ca_pem)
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

void TrustStore::install_in(ssl_ctx_st* context) {
  SSL_CTX_set1_cert_store(context, store_.get());
  SSL_CTX_set_cert_verify_callback(context, verify, this);
}

int TrustStore::verify(x509_store_ctx_st* chain, void* self) {
  auto& trust = *static_cast<TrustStore*>(self);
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

}  // namespace harrier
