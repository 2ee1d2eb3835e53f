#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace harrier {

/// Standard alphabet, padded.
std::string base64_encode(std::string_view bytes);
/// URL alphabet, unpadded.
std::string base64url_encode(std::string_view bytes);
/// Takes either alphabet, padded or not, and skips white space.
std::optional<std::string> base64_decode(std::string_view text);
/// Lower case.
std::string hex_encode(std::string_view bytes);
/// Escapes all but RFC 3986's unreserved characters.
std::string percent_encode(std::string_view text);
/// Leaves a malformed escape, and `+`, as they are.
std::string percent_decode(std::string_view text);

}  // namespace harrier
