#include "base/net/certificate_files.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <memory>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text/unicode.hpp"

namespace harrier {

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

std::size_t count_certificates(std::string_view pem) {
  return add_certificates(nullptr, pem);
}

std::string read_certificates(const fs::path& path) {
  try {
    return decode_text_file(read_file(path)) + '\n';
  } catch (const Error& error) {
    log_warning("{}; check SSL_CERT_FILE and SSL_CERT_DIR", error.what());
    return {};
  }
}

}  // namespace harrier
