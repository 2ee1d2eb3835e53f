#include "base/crypto/jwt.hpp"

#include "base/text/encoding.hpp"

namespace harrier {
namespace {

std::string signed_part(std::string_view algorithm, std::string_view key_id, const Json& claims) {
  Json header = {{"typ", "JWT"}, {"alg", algorithm}};
  if (!key_id.empty()) header["kid"] = key_id;
  return base64url_encode(dump_json(header)) + '.' + base64url_encode(dump_json(claims));
}

Json decode_part(std::string_view part) {
  return try_parse_json(base64_decode(part).value_or("")).value_or(Json());
}

}  // namespace

std::optional<Jwt> decode_jwt(std::string_view token) {
  const std::vector<std::string_view> parts = split(token, '.');
  if (parts.size() != 3) return std::nullopt;
  const std::optional<std::string> signature = base64_decode(parts[2]);
  Jwt jwt{decode_part(parts[0]), decode_part(parts[1]), std::string(token.substr(0, token.rfind('.'))),
          signature.value_or("")};
  if (!signature || !jwt.header.is_object() || !jwt.claims.is_object()) return std::nullopt;
  return jwt;
}

std::string sign_jwt(const Json& claims, const RsaKey& key, RsaPadding padding, std::string_view key_id) {
  const std::string part = signed_part(padding == RsaPadding::pss ? "PS256" : "RS256", key_id, claims);
  return part + '.' + base64url_encode(key.sign(part, padding));
}

std::string sign_jwt(const Json& claims, std::string_view secret) {
  const std::string part = signed_part("HS256", {}, claims);
  return part + '.' + base64url_encode(hmac_sha256(secret, part));
}

}  // namespace harrier
