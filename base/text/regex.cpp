#include "base/text/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <utility>

#include "base/os/host.hpp"
#include "base/text/text.hpp"

namespace harrier {
namespace {

constexpr std::uint32_t match_budget = 10'000'000;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

PCRE2_SPTR units(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string describe(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

/// In `[\w-.]` the hyphen is itself to .NET and JavaScript, and an error to PCRE2.
std::string escape_hyphens_after_classes(std::string_view pattern) {
  std::string result;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    result += pattern[at];
    if (pattern[at] != '\\' || ++at == pattern.size()) continue;
    result += pattern[at];
    if (std::strchr("wWdDsS", pattern[at]) != nullptr && pattern.substr(at + 1).starts_with('-')) {
      result += "\\-";
      ++at;
    }
  }
  return result;
}

/// .NET's class for an escape's letter, as it would stand between brackets; empty if the letter names none.
/// PCRE2_UCP will not do: its `\w` has every kind of number but no marks or connectors, and its `\s` has U+180E.
std::string_view unicode_members(char letter) {
  switch (letter) {
    case 'd': return R"(\p{Nd})";
    case 'D': return "\\P{Nd}\U00010000-\U0010FFFF";
    case 's': return R"(\t-\r\x85\p{Z})";
    case 'S':
      return R"(\x00-\x08\x0e-\x1f!-\x84\x86-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e)"
             "\\u2060-\\u2fff\\u3001-\U0010FFFF";
    case 'w': return R"(\p{L}\p{Mn}\p{Nd}\p{Pc})";
    case 'W':
      return R"(\p{Mc}\p{Me}\p{Nl}\p{No}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\p{S}\p{Z}\p{C})"
             "\U00010000-\U0010FFFF";
    default: return {};
  }
}

/// What stands for such an escape outside brackets. .NET sees two surrogates in a character beyond U+FFFF, so none of
/// those is a letter or a digit.
std::string unicode_escape(char letter) {
  if (letter == 'b' || letter == 'B') {
    // The two joiners are part of a word here, though not to `\w`.
    const std::string word = fmt::format(R"((?:{}|[\u200c\u200d]))", unicode_escape('w'));
    return fmt::format("(?(?<={0})(?{1}{0})|(?{2}{0}))", word, letter == 'b' ? '!' : '=', letter == 'b' ? '=' : '!');
  }
  if (letter == 'w' || letter == 'd') return fmt::format("[^{}]", unicode_members(letter == 'w' ? 'W' : 'D'));
  const std::string_view members = unicode_members(letter);
  return members.empty() ? std::string{'\\', letter} : fmt::format("[{}]", members);
}

std::string with_unicode_classes(std::string_view pattern) {
  std::string result;
  // Where the members of the open brackets start, or 0 outside brackets. A `]` there is one of them.
  std::size_t members_at = 0;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '\\' || at + 1 == pattern.size()) {
      result += pattern[at];
      if (pattern[at] == '[' && members_at == 0) members_at = at + (pattern.substr(at).starts_with("[^") ? 2 : 1);
      if (pattern[at] == ']' && members_at != at) members_at = 0;
    } else if (const char letter = pattern[++at]; members_at == 0) {
      result += unicode_escape(letter);
    } else {
      result += unicode_members(letter).empty() ? pattern.substr(at - 1, 2) : unicode_members(letter);
    }
  }
  return result;
}

/// Reads only plain syntax, and gives up on a pattern that has any other.
class ClueReader {
 public:
  using Clues = std::vector<RegexClue>;

  explicit ClueReader(std::string_view pattern) : rest_(pattern) {}

  Clues read() {
    Clues clues = alternatives(false);
    return gave_up_ ? Clues() : clues;
  }

 private:
  static std::size_t shortest(const Clues& clues) {
    std::size_t size = clues.empty() ? 0 : std::string::npos;
    for (const RegexClue& clue : clues) size = std::min(size, clue.text.size());
    return size;
  }

  Clues alternatives(bool ignores_case) {
    Clues all;
    bool each_has_one = true;
    do {
      const Clues clues = sequence(ignores_case);
      each_has_one = each_has_one && !clues.empty();
      all.insert(all.end(), clues.begin(), clues.end());
    } while (take("|"));
    return each_has_one ? all : Clues();
  }

  Clues sequence(bool ignores_case) {
    Clues best;
    std::string run;
    while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')') {
      const bool is_group = take("(");
      Clues clues = is_group ? group(ignores_case) : Clues();
      const char literal = is_group ? '\0' : atom();
      // Without regard to case, these two also match characters beyond ASCII.
      const bool is_plain = literal != '\0' && !(ignores_case && std::strchr("kKsS", literal) != nullptr);
      if (take_quantifier()) {
        run.clear();
        continue;
      }
      run = is_plain ? run + literal : std::string();
      if (is_plain) clues = {{run, ignores_case}};
      if (shortest(clues) > shortest(best)) best = std::move(clues);
    }
    return best;
  }

  Clues group(bool ignores_case) {
    const bool is_negative = take("?!") || take("?<!");
    if (!is_negative && take("?i:")) {
      ignores_case = true;
    } else if (!is_negative && !take("?:") && !take("?=") && !take("?<=") && rest_.find_first_of("?*") == 0) {
      give_up();
    }
    Clues clues = alternatives(ignores_case);
    take(")");
    return is_negative ? Clues() : clues;
  }

  /// The character that it stands for, or NUL if it is no single ASCII character.
  char atom() {
    const char first = next();
    if (first == '\\') return escape();
    if (first == '[') skip_members();
    return std::strchr("[.^$", first) == nullptr && (first & 0x80) == 0 ? first : '\0';
  }

  char escape() {
    const char escaped = next();
    if (std::ispunct(static_cast<unsigned char>(escaped)) != 0) return escaped;
    if (std::strchr("bBdDsSwWAzZnrt", escaped) == nullptr) give_up();
    return '\0';
  }

  void skip_members() {
    take("^");
    do {
      const char member = next();
      if (member == '\\') escape();
      if (member == '[') give_up();
    } while (!rest_.empty() && !take("]"));
  }

  bool take_quantifier() {
    const std::size_t before = rest_.size();
    if (take("{")) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of("0123456789, "), rest_.size()));
      if (!take("}")) give_up();
    }
    rest_.remove_prefix(std::min(rest_.find_first_not_of("?*+"), rest_.size()));
    return rest_.size() != before;
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char next() { return rest_.empty() ? '\0' : std::exchange(rest_, rest_.substr(1))[0]; }

  void give_up() {
    gave_up_ = true;
    rest_ = {};
  }

  std::string_view rest_;
  bool gave_up_ = false;
};

}  // namespace

struct Regex::Compiled {
  bool was_searched = false;
  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  Owned<pcre2_match_data> match{nullptr, pcre2_match_data_free};
  Owned<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Regex::Regex(std::string_view pattern, Classes classes) : compiled_(std::make_shared<Compiled>()) {
  std::string source = escape_hyphens_after_classes(pattern);
  if (classes == Classes::unicode) source = with_unicode_classes(source);
  const Owned<pcre2_compile_context> context(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_BAD_ESCAPE_IS_LITERAL);
  int error = 0;
  PCRE2_SIZE offset = 0;
  compiled_->code.reset(
      pcre2_compile(units(source), source.size(),
                    PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT,
                    &error, &offset, context.get()));
  if (!compiled_->code) throw Error("invalid regular expression at offset {}: {}", offset, describe(error));
  compiled_->match.reset(pcre2_match_data_create_from_pattern(compiled_->code.get(), nullptr));
  pcre2_set_match_limit(compiled_->limits.get(), match_budget);
  pcre2_set_heap_limit(compiled_->limits.get(), 32 << 10);
}

std::size_t Regex::group_count() const {
  return pcre2_get_ovector_count(compiled_->match.get()) - 1;
}

/// PCRE2's own budget starts anew at each place where a match could begin, so those are tried a slice at a time.
std::optional<Regex::Groups> Regex::search(std::string_view text, std::size_t offset) const {
  constexpr std::size_t least_slice = 256;
  if (text.size() - offset <= least_slice) return search_between(text, offset, text.size());
  // The official runner's second, of processor time, and as much again for each 4 MiB.
  const std::chrono::microseconds allowance(1'000'000 + (text.size() * 1'000'000 >> 22));
  const std::chrono::microseconds start = processor_time();
  std::chrono::microseconds before = start;
  for (std::size_t slice = least_slice;;) {
    std::size_t end = std::min(offset + slice, text.size());
    // Not into the middle of a character.
    while (end < text.size() && (text[end] & 0xC0) == 0x80) ++end;
    if (std::optional<Groups> groups = search_between(text, offset, end); groups || end == text.size()) return groups;
    const std::chrono::microseconds now = processor_time();
    if (now - start > allowance) throw RegexTooCostly("it takes too long");
    const bool was_quick = now - std::exchange(before, now) < std::chrono::milliseconds(1);
    slice = was_quick ? std::min(2 * slice, 16 * least_slice) : least_slice;
    offset = end;
  }
}

std::optional<Regex::Groups> Regex::search_between(std::string_view text, std::size_t offset, std::size_t last) const {
  pcre2_set_offset_limit(compiled_->limits.get(), last);
  // Not earlier, as most of a job's mask patterns are never searched for. Where there is no JIT, matching falls back to
  // the interpreter by itself.
  if (!std::exchange(compiled_->was_searched, true)) pcre2_jit_compile(compiled_->code.get(), PCRE2_JIT_COMPLETE);
  const auto attempt = [&](std::uint32_t options) {
    return pcre2_match(compiled_->code.get(), units(text), text.size(), offset, options | PCRE2_NO_UTF_CHECK,
                       compiled_->match.get(), compiled_->limits.get());
  };
  int count = attempt(0);
  if (count == PCRE2_ERROR_JIT_STACKLIMIT) count = attempt(PCRE2_NO_JIT);
  if (count == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (count < 0) throw RegexTooCostly(describe(count));
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(compiled_->match.get());
  Groups groups(group_count() + 1);
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
    if (bounds[2 * i] != PCRE2_UNSET) groups[i] = text.substr(bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]);
  }
  return groups;
}

std::vector<RegexClue> clues_of(std::string_view pattern) {
  return ClueReader(pattern).read();
}

}  // namespace harrier
