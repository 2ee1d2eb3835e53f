#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/regex.hpp"

namespace harrier::worker {

/// A stretch of a text.
struct Span {
  std::size_t begin;
  std::size_t end;
};

/// Finds any of many strings in one pass, whose cost hardly grows with their number. Adding one rebuilds nothing.
class StringFinder {
 public:
  void add(std::string text);
  /// Appends the longest occurrence at each place that has one.
  void find_in(std::string_view text, std::vector<Span>& found) const;
  std::size_t longest() const { return longest_; }

 private:
  static constexpr int hash_bits = 17;
  static std::size_t hash_of_start(const char* four_bytes);
  std::size_t longest_prefix_of(std::string_view text) const;

  std::set<std::string, std::less<>> strings_;
  /// Says no for nearly every place at which none of four bytes or more starts.
  std::vector<std::uint8_t> starts_ = std::vector<std::uint8_t>(std::size_t{1} << hash_bits);
  std::vector<std::string> short_strings_;
  std::size_t longest_ = 0;
};

/// Finds the matches of many patterns. One pass over a text tells which few of them are worth searching for.
class PatternFinder {
 public:
  /// Throws Error if it is no regular expression.
  void add(std::string_view pattern);
  /// `text` must be valid UTF-8.
  void find_in(std::string_view text, std::vector<Span>& found) const;

 private:
  /// A bit for each clue; those after the 64th share one with an earlier clue.
  using ClueSet = std::uint64_t;
  static constexpr std::size_t clue_bytes = 4;
  ClueSet add_clue(const RegexClue& clue);
  ClueSet clues_in(std::string_view text) const;

  struct Pattern {
    Regex regex;
    /// Empty if it must always be searched for.
    ClueSet clues = 0;
  };
  std::vector<Pattern> patterns_;
  /// For each byte, and each of a clue's last four places, the clues that allow it there.
  std::vector<std::array<ClueSet, clue_bytes>> allowed_ = std::vector<std::array<ClueSet, clue_bytes>>(256);
  std::size_t clue_count_ = 0;
};

/// Replaces secrets with `***`.
class Masker {
 public:
  /// The value, and its base64, JSON, URI, XML and quoted forms.
  void add_value(std::string_view value);
  /// As add_value(), for the whole and for each of its trimmed lines.
  void add_secret(std::string_view value);
  /// Throws Error if it is no regular expression.
  void add_pattern(std::string_view pattern);

  std::string mask(std::string_view text) const;
  /// For valid UTF-8 only: `text` itself if it holds no secret, else a view of `storage`.
  std::string_view mask(std::string_view text, std::string& storage) const;
  /// By the official runner's forms alone, so that no job output vanishes here that it would have kept.
  bool contains_secret(std::string_view text) const;
  /// Where the start of an endless line can be cut off without cutting through a secret.
  std::size_t safe_cut(std::string_view text) const;

 private:
  /// Sorted; those that overlap or touch are one.
  std::vector<Span> secrets_in(const StringFinder& finder, std::string_view text) const;

  StringFinder official_forms_;
  StringFinder all_forms_;
  PatternFinder patterns_;
};

}  // namespace harrier::worker
