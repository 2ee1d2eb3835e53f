#include "base/crypto/certificate.hpp"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "base/crypto/openssl_check.hpp"
#include "base/error.hpp"

namespace harrier {
namespace {

template <typename T, auto free_function>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(free_function), free_function>>;
using OwnedKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using OwnedX509 = Owned<X509, X509_free>;
using OwnedBio = Owned<BIO, BIO_free>;

constexpr int authority_days = 20 * 365;

OwnedKey make_key() {
  OwnedKey key(EVP_EC_gen("P-256"));
  require(key != nullptr, "make a key");
  return key;
}

OwnedX509 start_certificate(const std::string& name, EVP_PKEY* key) {
  OwnedX509 certificate(X509_new());
  const Owned<BIGNUM, BN_free> serial(BN_new());
  require(certificate && serial && BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
              BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate.get())) != nullptr &&
              X509_set_version(certificate.get(), X509_VERSION_3) == 1 &&
              X509_set_pubkey(certificate.get(), key) == 1 &&
              X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate.get()), "CN", MBSTRING_UTF8,
                                         reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1,
          "start a certificate");
  // A client whose clock is behind should hear about its clock, not about this certificate.
  X509_time_adj_ex(X509_getm_notBefore(certificate.get()), -30, 0, nullptr);
  return certificate;
}

void add_extension(X509* certificate, X509* issuer, int id, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(X509V3_EXT_conf_nid(nullptr, &context, id, value));
  require(extension && X509_add_ext(certificate, extension.get(), -1) == 1, "extend a certificate");
}

void add_hosts(X509* certificate, const std::vector<std::string>& hosts) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(GENERAL_NAMES_new());
  for (const std::string& host : hosts) {
    GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_IPADD, host.c_str(), 0);
    if (name == nullptr) {
      ERR_clear_error();
      name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, GEN_DNS, host.c_str(), 0);
    }
    require(name != nullptr && sk_GENERAL_NAME_push(names.get(), name) > 0, "name a host in a certificate");
  }
  require(X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0) == 1, "name a certificate's hosts");
}

std::string text_of(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<std::size_t>(size)};
}

Certificate sign(X509* certificate, EVP_PKEY* key, X509* issuer, EVP_PKEY* issuer_key) {
  add_extension(certificate, issuer, NID_subject_key_identifier, "hash");
  add_extension(certificate, issuer, NID_authority_key_identifier, "keyid:always");
  const OwnedBio certificate_pem(BIO_new(BIO_s_mem()));
  const OwnedBio key_pem(BIO_new(BIO_s_mem()));
  require(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
              X509_sign(certificate, issuer_key, EVP_sha256()) > 0 &&
              PEM_write_bio_X509(certificate_pem.get(), certificate) == 1 &&
              PEM_write_bio_PrivateKey(key_pem.get(), key, nullptr, nullptr, 0, nullptr, nullptr) == 1,
          "sign a certificate");
  return {.certificate_pem = text_of(certificate_pem.get()), .key_pem = text_of(key_pem.get())};
}

OwnedBio reader_of(const std::string& text) {
  return OwnedBio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

}  // namespace

Certificate make_certificate_authority(const std::string& name) {
  const OwnedKey key = make_key();
  const OwnedX509 certificate = start_certificate(name, key.get());
  X509_time_adj_ex(X509_getm_notAfter(certificate.get()), authority_days, 0, nullptr);
  add_extension(certificate.get(), certificate.get(), NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  add_extension(certificate.get(), certificate.get(), NID_key_usage, "critical,keyCertSign,cRLSign");
  return sign(certificate.get(), key.get(), certificate.get(), key.get());
}

Certificate issue_server_certificate(const Certificate& authority, const std::vector<std::string>& hosts) {
  const OwnedX509 issuer(PEM_read_bio_X509(reader_of(authority.certificate_pem).get(), nullptr, nullptr, nullptr));
  const OwnedKey issuer_key(PEM_read_bio_PrivateKey(reader_of(authority.key_pem).get(), nullptr, nullptr, nullptr));
  require(issuer && issuer_key, "read the certificate authority");

  const OwnedKey key = make_key();
  const OwnedX509 certificate = start_certificate("server", key.get());
  require(X509_set1_notAfter(certificate.get(), X509_get0_notAfter(issuer.get())) == 1, "date a certificate");
  add_extension(certificate.get(), issuer.get(), NID_basic_constraints, "critical,CA:FALSE");
  add_extension(certificate.get(), issuer.get(), NID_key_usage, "critical,digitalSignature");
  add_extension(certificate.get(), issuer.get(), NID_ext_key_usage, "serverAuth");
  add_hosts(certificate.get(), hosts);
  return sign(certificate.get(), key.get(), issuer.get(), issuer_key.get());
}

}  // namespace harrier
