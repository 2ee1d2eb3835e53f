#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;
struct evp_pkey_st;

// Digests, signatures and numbers are raw bytes in strings; base/text/encoding.hpp makes text of them.
#include "base/time.hpp"

namespace harrier {

std::string random_bytes(std::size_t count);
/// Random, in lower case with hyphens.
std::string make_uuid();
bool equal_in_constant_time(std::string_view left, std::string_view right);

class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
/// Of all that is left to read from the descriptor.
/// `on_progress` may throw, to stop it.
std::string sha256_of_file(int fd, const std::function<void()>& on_progress);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

/// CBC with PKCS#7 padding; the key's length picks AES-128, -192 or -256.
std::string aes_cbc_encrypt(std::string_view key, std::string_view iv, std::string_view bytes);
std::string aes_cbc_decrypt(std::string_view key, std::string_view iv, std::string_view bytes);

/// Big-endian, with no leading zero. A public key has only the first two.
struct RsaNumbers {
  std::string modulus, exponent, d, p, q, dp, dq, inverse_q;
};

/// Both hash with SHA-256. PSS uses a 32-byte salt, as PS256 demands.
enum class RsaPadding { pkcs1, pss };

enum class OaepDigest { sha1, sha256 };

class RsaKey {
 public:
  /// 2048 bits; takes long enough to belong in run_blocking().
  static RsaKey generate();
  static RsaKey from_numbers(const RsaNumbers& numbers);
  static RsaKey from_private_pem(std::string_view pem);

  RsaNumbers numbers() const;
  std::string private_pem() const;
  std::string sign(std::string_view bytes, RsaPadding padding) const;
  bool verify(std::string_view bytes, std::string_view signature, RsaPadding padding) const;
  std::string encrypt(std::string_view bytes, OaepDigest digest) const;
  std::string decrypt(std::string_view bytes, OaepDigest digest) const;

 private:
  explicit RsaKey(evp_pkey_st* key);
  std::shared_ptr<evp_pkey_st> key_;
};

}  // namespace harrier
