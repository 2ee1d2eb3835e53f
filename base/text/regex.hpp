#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace harrier {

/// A search passed its budget of steps, or of time.
class RegexTooCostly : public Error {
 public:
  using Error::Error;
};

/// A PCRE2 pattern over UTF-8, set up to read .NET's and JavaScript's syntax. For one thread at a time.
class Regex {
 public:
  /// Group 0 is the whole match; a group that took no part is empty.
  using Groups = std::vector<std::string_view>;

  /// What `\s`, `\w`, `\d` and `\b` know: ASCII, as under .NET's `RegexOptions.ECMAScript`, or Unicode, as without it.
  enum class Classes { ascii, unicode };

  /// Throws an Error that says what is wrong and where.
  explicit Regex(std::string_view pattern, Classes classes = Classes::ascii);
  std::size_t group_count() const;
  /// The first match at or after `offset`. `text` must be valid UTF-8. Throws RegexTooCostly.
  std::optional<Groups> search(std::string_view text, std::size_t offset = 0) const;

 private:
  /// For a match that begins at one of the two places, or between them.
  std::optional<Groups> search_between(std::string_view text, std::size_t offset, std::size_t last) const;

  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
};

/// A run of ASCII characters that a pattern spells out.
struct RegexClue {
  std::string text;
  bool ignores_case = false;
};

/// A text in which the valid `pattern` has a match holds at least one of these. Empty if none can be named.
std::vector<RegexClue> clues_of(std::string_view pattern);

}  // namespace harrier
