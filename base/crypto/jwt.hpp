#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/crypto/crypto.hpp"
#include "base/text/json.hpp"

namespace harrier {

/// A token taken apart. Nothing in it has been verified.
struct Jwt {
  Json header;
  Json claims;
  std::string signed_part;
  std::string signature;
};

std::optional<Jwt> decode_jwt(std::string_view token);
/// PS256 for PSS padding, else RS256.
std::string sign_jwt(const Json& claims, const RsaKey& key, RsaPadding padding, std::string_view key_id = {});
/// HS256.
std::string sign_jwt(const Json& claims, std::string_view secret);

}  // namespace harrier
