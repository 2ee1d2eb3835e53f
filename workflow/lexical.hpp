#pragma once

#include <optional>
#include <string_view>

// What expressions, JSON and YAML share below the level of a token.
namespace harrier::workflow {

/// The length in bytes of the white space character, of any script, that `text` starts with; 0 if there is none.
std::size_t blank_length(std::string_view text);
std::string_view trim_blanks(std::string_view text);

/// The whole text as a signed decimal with an optional exponent. One that is too large is infinite.
std::optional<double> parse_decimal(std::string_view text);
/// The whole text as `0x` or `0o` and at most 32 bits, of which the top one is the sign.
std::optional<double> parse_prefixed_integer(std::string_view text);

/// Letters, digits, `_` and `-`, starting with a letter or `_`: a name in an expression, or the id of a job or step.
bool is_identifier(std::string_view text);
bool is_identifier_character(char c);

}  // namespace harrier::workflow
