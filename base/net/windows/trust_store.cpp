// libcurl uses Schannel here. Left alone, that asks Windows, which also fetches a root that its store lacks so far.
#include "base/net/trust_store.hpp"

#include <curl/curl.h>

#include "base/net/certificate_files.hpp"
#include "base/os/variables.hpp"
#include "base/os/windows/security.hpp"
#include "base/text/encoding.hpp"

// This needs windows.h before it.
#include <wincrypt.h>

namespace harrier {
namespace {

class SchannelStore final : public TrustStore {
 public:
  SchannelStore(const StringMap& environment, std::string private_ca_pem) : pem_(std::move(private_ca_pem)) {
    if (const std::string file = variable_in(environment, "SSL_CERT_FILE"); !file.empty())
      pem_ += read_certificates(file);
    for (const std::string& folder : split_list(variable_in(environment, "SSL_CERT_DIR"), ";")) {
      for (const fs::path& file : list_folder(folder)) {
        if (is_file(file)) pem_ += read_certificates(file);
      }
    }
    // libcurl takes a list in place of the system's, not beside it.
    if (!pem_.empty()) pem_ += system_certificates();
  }

  void apply_to(void* easy) override {
    // As .NET has it. A private CA, or a host behind a proxy, has no list of revocations within reach.
    curl_easy_setopt(easy, CURLOPT_SSL_OPTIONS, long{CURLSSLOPT_NO_REVOKE});
    curl_blob authorities{pem_.data(), pem_.size(), CURL_BLOB_NOCOPY};
    if (!pem_.empty()) curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &authorities);
  }

 private:
  std::string pem_;
};

}  // namespace

std::unique_ptr<TrustStore> make_trust_store(const StringMap& environment, const std::string& private_ca_pem) {
  return std::make_unique<SchannelStore>(environment, private_ca_pem);
}

std::string system_certificates() {
  constexpr std::size_t line_length = 64;
  HCERTSTORE store = ::CertOpenStore(CERT_STORE_PROV_SYSTEM_W, 0, 0,
                                     CERT_SYSTEM_STORE_LOCAL_MACHINE | CERT_STORE_READONLY_FLAG, L"ROOT");
  if (store == nullptr) return {};
  std::string pem;
  for (const CERT_CONTEXT* each = nullptr; (each = ::CertEnumCertificatesInStore(store, each)) != nullptr;) {
    const std::string text = base64_encode({reinterpret_cast<const char*>(each->pbCertEncoded), each->cbCertEncoded});
    pem += "-----BEGIN CERTIFICATE-----\n";
    for (std::size_t at = 0; at < text.size(); at += line_length) pem += text.substr(at, line_length) + '\n';
    pem += "-----END CERTIFICATE-----\n";
  }
  ::CertCloseStore(store, 0);
  return pem;
}

}  // namespace harrier
