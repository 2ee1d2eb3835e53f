#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "base/crypto/certificate.hpp"
#include "base/os/files.hpp"
#include "base/text/json_fwd.hpp"

namespace harrier::hub {

/// What a token is good for. None serves in another's place.
enum class TokenKind { registration, removal, tenant, runner, job, queue };

/// A hub's secrets, and the tokens and signatures made with them.
class Identity {
 public:
  /// Read from `file`, or made and written there. With no file they last as long as this object.
  explicit Identity(const std::optional<fs::path>& file);

  const Certificate& authority() const { return authority_; }
  const std::string& instance_id() const { return instance_id_; }
  const std::string& admin_token() const { return admin_token_; }
  bool is_admin_token(std::string_view token) const;

  std::string issue(TokenKind kind, Json claims, std::chrono::seconds lifetime) const;
  /// The token's claims; null unless it is this hub's, of that kind, and not expired.
  Json verify(TokenKind kind, std::string_view token) const;
  /// For a signed URL.
  std::string signature_of(std::string_view text) const;

 private:
  Certificate authority_;
  std::string instance_id_;
  std::string admin_token_;
  std::string secret_;
};

/// `prefix` and 36 random letters and digits, the shape of GitHub's own tokens.
std::string make_opaque_token(std::string_view prefix);

}  // namespace harrier::hub
