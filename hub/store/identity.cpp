#include "hub/store/identity.hpp"

#include <array>

#include "base/crypto/jwt.hpp"
#include "base/error.hpp"
#include "base/text/encoding.hpp"
#include "hub/store/storage.hpp"

namespace harrier::hub {
namespace {

std::string_view name_of(TokenKind kind) {
  constexpr std::array names{"registration", "removal", "tenant", "runner", "job", "queue"};
  return names.at(static_cast<std::size_t>(kind));
}

Json make_secrets() {
  const std::string instance_id = make_uuid();
  // Clients that trust several hubs tell their authorities apart by name.
  const Certificate authority = make_certificate_authority("Harrier hub " + instance_id);
  return {{"instance_id", instance_id},
          {"ca_certificate", authority.certificate_pem},
          {"ca_key", authority.key_pem},
          {"admin_token", make_opaque_token("ghp_")},
          {"secret", hex_encode(random_bytes(32))}};
}

}  // namespace

std::string make_opaque_token(std::string_view prefix) {
  return std::string(prefix) + hex_encode(random_bytes(18));
}

Identity::Identity(const std::optional<fs::path>& file) {
  Json secrets = file ? read_record(*file) : Json();
  if (secrets.is_null()) {
    secrets = make_secrets();
    if (file) write_record(*file, secrets, Durability::power_cut);
  }
  authority_ = {.certificate_pem = json_string(secrets, "ca_certificate"), .key_pem = json_string(secrets, "ca_key")};
  instance_id_ = json_string(secrets, "instance_id");
  admin_token_ = json_string(secrets, "admin_token");
  secret_ = json_string(secrets, "secret");
  if (admin_token_.empty() || secret_.empty()) throw Error("{} is damaged; restore it or remove it", file->string());
}

bool Identity::is_admin_token(std::string_view token) const {
  return equal_in_constant_time(token, admin_token_);
}

std::string Identity::issue(TokenKind kind, Json claims, std::chrono::seconds lifetime) const {
  const std::int64_t now = unix_seconds();
  claims.update({{"kind", name_of(kind)}, {"jti", make_uuid()}, {"nbf", now - 300}, {"exp", now + lifetime.count()}});
  return sign_jwt(claims, secret_);
}

Json Identity::verify(TokenKind kind, std::string_view token) const {
  std::optional<Jwt> jwt = decode_jwt(token);
  const bool is_valid = jwt && equal_in_constant_time(jwt->signature, hmac_sha256(secret_, jwt->signed_part)) &&
                        json_string(jwt->claims, "kind") == name_of(kind) &&
                        unix_seconds() <= json_integer(jwt->claims, "exp");
  return is_valid ? std::move(jwt->claims) : Json();
}

std::string Identity::signature_of(std::string_view text) const {
  // The prefix keeps a URL's signature from ever being a token's.
  return base64_encode(hmac_sha256(secret_, fmt::format("url\n{}", text)));
}

}  // namespace harrier::hub
