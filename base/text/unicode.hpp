#pragma once

#include <string>
#include <string_view>

namespace harrier {

bool is_valid_utf8(std::string_view text);
/// The text with U+FFFD in place of each ill-formed sequence.
std::string repair_utf8(std::string_view text);
/// Simple upper-casing of each code point: what .NET's ordinal comparison that ignores case compares.
std::string to_upper_unicode(std::string_view text);
/// The longest prefix of whole characters that .NET would count as at most `units` long.
std::string_view utf16_prefix(std::string_view text, std::size_t units);
/// With a space for each control character, so that it can neither forge a line nor steer a terminal.
std::string without_control_characters(std::string_view text);
/// The same for a log, which keeps its line ends, tabs and colours.
std::string fit_for_terminal(std::string_view log);
void append_utf8(std::string& text, char32_t code_point);

/// A text file as people save it (UTF-8, or UTF-16 with a BOM) as UTF-8 with no BOM. Line ends are kept.
std::string decode_text_file(std::string_view bytes);

}  // namespace harrier
