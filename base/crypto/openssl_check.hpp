#pragma once

#include <openssl/err.h>

#include "base/error.hpp"

namespace harrier {

/// Throws an Error with OpenSSL's reason unless the attempt succeeded.
inline void require(bool succeeded, std::string_view attempt) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw Error("cannot {}: {}", attempt, reason != nullptr ? reason : "OpenSSL gave no reason");
}

}  // namespace harrier
