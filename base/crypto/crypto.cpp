#include "base/crypto/crypto.hpp"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/rsa.h>

#include <array>
#include <vector>

#include "base/crypto/openssl_check.hpp"
#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "base/text/encoding.hpp"

namespace harrier {
namespace {

constexpr std::size_t digest_size = 32;

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

constexpr std::array<std::pair<const char*, std::string RsaNumbers::*>, 8> rsa_fields{{
    {OSSL_PKEY_PARAM_RSA_N, &RsaNumbers::modulus},
    {OSSL_PKEY_PARAM_RSA_E, &RsaNumbers::exponent},
    {OSSL_PKEY_PARAM_RSA_D, &RsaNumbers::d},
    {OSSL_PKEY_PARAM_RSA_FACTOR1, &RsaNumbers::p},
    {OSSL_PKEY_PARAM_RSA_FACTOR2, &RsaNumbers::q},
    {OSSL_PKEY_PARAM_RSA_EXPONENT1, &RsaNumbers::dp},
    {OSSL_PKEY_PARAM_RSA_EXPONENT2, &RsaNumbers::dq},
    {OSSL_PKEY_PARAM_RSA_COEFFICIENT1, &RsaNumbers::inverse_q},
}};

const unsigned char* input(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* output(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

bool set_padding(EVP_PKEY_CTX* context, RsaPadding padding) {
  return padding == RsaPadding::pkcs1 || (EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) > 0 &&
                                          EVP_PKEY_CTX_set_rsa_pss_saltlen(context, digest_size) > 0);
}

std::string apply_aes_cbc(std::string_view key, std::string_view iv, std::string_view bytes, bool encrypting) {
  constexpr std::size_t block = 16;
  const EVP_CIPHER* cipher = EVP_get_cipherbyname(fmt::format("aes-{}-cbc", key.size() * 8).c_str());
  if (cipher == nullptr || iv.size() != block) throw Error("the AES key or its IV has a wrong length");
  const Handle<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  std::string result(bytes.size() + block, '\0');
  int length = 0;
  int tail = 0;
  require(
      EVP_CipherInit_ex(context.get(), cipher, nullptr, input(key), input(iv), encrypting ? 1 : 0) == 1 &&
          EVP_CipherUpdate(context.get(), output(result), &length, input(bytes), static_cast<int>(bytes.size())) == 1 &&
          EVP_CipherFinal_ex(context.get(), output(result) + length, &tail) == 1,
      encrypting ? "encrypt a message" : "decrypt a message");
  result.resize(length + tail);
  return result;
}

std::string apply_oaep(EVP_PKEY* key, std::string_view bytes, OaepDigest digest, bool encrypting) {
  const auto start = encrypting ? EVP_PKEY_encrypt_init : EVP_PKEY_decrypt_init;
  const auto apply = encrypting ? EVP_PKEY_encrypt : EVP_PKEY_decrypt;
  const Handle<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new(key, nullptr), EVP_PKEY_CTX_free);
  auto length = static_cast<std::size_t>(EVP_PKEY_get_size(key));
  std::string result(length, '\0');
  require(start(context.get()) == 1 && EVP_PKEY_CTX_set_rsa_padding(context.get(), RSA_PKCS1_OAEP_PADDING) > 0 &&
              EVP_PKEY_CTX_set_rsa_oaep_md(context.get(), digest == OaepDigest::sha1 ? EVP_sha1() : EVP_sha256()) > 0 &&
              apply(context.get(), output(result), &length, input(bytes), bytes.size()) == 1,
          encrypting ? "encrypt with an RSA key" : "decrypt with an RSA key");
  result.resize(length);
  return result;
}

}  // namespace

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require(RAND_bytes(output(bytes), static_cast<int>(count)) == 1, "draw random bytes");
  return bytes;
}

std::string make_uuid() {
  std::string bytes = random_bytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);
  std::string text = hex_encode(bytes);
  for (const std::size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1, "start a digest");
}

void Sha256::update(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1, "compute a digest");
}

std::string Sha256::finish() {
  std::string digest(digest_size, '\0');
  require(EVP_DigestFinal_ex(context_.get(), output(digest), nullptr) == 1, "compute a digest");
  return digest;
}

std::string sha256(std::string_view bytes) {
  Sha256 digest;
  digest.update(bytes);
  return digest.finish();
}

std::string sha256_of_file(int fd, const std::function<void()>& on_progress) {
  Sha256 digest;
  for (std::array<char, 1 << 16> chunk;;) {
    const std::size_t size = read_some(fd, chunk);
    if (size == 0) return digest.finish();
    on_progress();
    digest.update({chunk.data(), size});
  }
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string mac(digest_size, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), input(bytes), bytes.size(), output(mac),
               nullptr) != nullptr,
          "compute an HMAC");
  return mac;
}

std::string aes_cbc_encrypt(std::string_view key, std::string_view iv, std::string_view bytes) {
  return apply_aes_cbc(key, iv, bytes, true);
}

std::string aes_cbc_decrypt(std::string_view key, std::string_view iv, std::string_view bytes) {
  return apply_aes_cbc(key, iv, bytes, false);
}

RsaKey::RsaKey(evp_pkey_st* key) : key_(key, EVP_PKEY_free) {}

RsaKey RsaKey::generate() {
  EVP_PKEY* key = EVP_RSA_gen(2048);
  require(key != nullptr, "generate an RSA key");
  return RsaKey(key);
}

RsaKey RsaKey::from_numbers(const RsaNumbers& numbers) {
  if (numbers.modulus.empty() || numbers.exponent.empty()) throw Error("the RSA key has no modulus or no exponent");
  const Handle<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  std::vector<Handle<BIGNUM>> values;
  for (const auto& [name, field] : rsa_fields) {
    const std::string& bytes = numbers.*field;
    if (bytes.empty()) continue;
    values.emplace_back(BN_bin2bn(input(bytes), static_cast<int>(bytes.size()), nullptr), BN_clear_free);
    require(OSSL_PARAM_BLD_push_BN(builder.get(), name, values.back().get()) == 1, "read an RSA key");
  }
  const Handle<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const Handle<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr), EVP_PKEY_CTX_free);
  const int selection = numbers.d.empty() ? EVP_PKEY_PUBLIC_KEY : EVP_PKEY_KEYPAIR;
  EVP_PKEY* key = nullptr;
  require(EVP_PKEY_fromdata_init(context.get()) == 1 &&
              EVP_PKEY_fromdata(context.get(), &key, selection, parameters.get()) == 1,
          "read an RSA key");
  return RsaKey(key);
}

RsaKey RsaKey::from_private_pem(std::string_view pem) {
  const Handle<BIO> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all);
  // An empty passphrase keeps OpenSSL from prompting for one.
  std::array<char, 1> no_passphrase{};
  RsaKey key(PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_passphrase.data()));
  require(key.key_ && EVP_PKEY_is_a(key.key_.get(), "RSA") == 1, "read a private RSA key");
  return key;
}

RsaNumbers RsaKey::numbers() const {
  RsaNumbers numbers;
  for (const auto& [name, field] : rsa_fields) {
    BIGNUM* value = nullptr;
    if (EVP_PKEY_get_bn_param(key_.get(), name, &value) != 1) continue;
    (numbers.*field).resize(BN_num_bytes(value));
    BN_bn2bin(value, output(numbers.*field));
    BN_clear_free(value);
  }
  return numbers;
}

std::string RsaKey::private_pem() const {
  const Handle<BIO> sink(BIO_new(BIO_s_mem()), BIO_free_all);
  require(PEM_write_bio_PrivateKey(sink.get(), key_.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1,
          "write an RSA key");
  char* text = nullptr;
  const auto length = static_cast<std::size_t>(BIO_get_mem_data(sink.get(), &text));
  return {text, length};
}

std::string RsaKey::sign(std::string_view bytes, RsaPadding padding) const {
  const Handle<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* options = nullptr;
  auto length = static_cast<std::size_t>(EVP_PKEY_get_size(key_.get()));
  std::string signature(length, '\0');
  require(EVP_DigestSignInit(context.get(), &options, EVP_sha256(), nullptr, key_.get()) == 1 &&
              set_padding(options, padding) &&
              EVP_DigestSign(context.get(), output(signature), &length, input(bytes), bytes.size()) == 1,
          "sign with an RSA key");
  signature.resize(length);
  return signature;
}

std::string RsaKey::encrypt(std::string_view bytes, OaepDigest digest) const {
  return apply_oaep(key_.get(), bytes, digest, true);
}

std::string RsaKey::decrypt(std::string_view bytes, OaepDigest digest) const {
  return apply_oaep(key_.get(), bytes, digest, false);
}

bool RsaKey::verify(std::string_view bytes, std::string_view signature, RsaPadding padding) const {
  const Handle<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_PKEY_CTX* options = nullptr;
  const bool valid =
      EVP_DigestVerifyInit(context.get(), &options, EVP_sha256(), nullptr, key_.get()) == 1 &&
      set_padding(options, padding) &&
      EVP_DigestVerify(context.get(), input(signature), signature.size(), input(bytes), bytes.size()) == 1;
  ERR_clear_error();
  return valid;
}

}  // namespace harrier
