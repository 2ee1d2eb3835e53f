#include "base/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstring>

#include "base/text.hpp"
#include "base/unicode.hpp"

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

/// The text that ends a leading look-behind, such as `sig=` in `(?<=[?&]sig=).+`, if no match can do without it.
/// PCRE2 does not search for it, and tries such a pattern at every byte.
std::string text_behind_every_match(std::string_view pattern) {
  if (!pattern.starts_with("(?<=")) return {};
  const Regex plain_shape(R"(^\(\?<=(?:\[[^\[\]\\^]+\])*([\w=:/ -]+)\)[\w\[.][^|]*\z)");
  const std::optional<Regex::Groups> parts = is_valid_utf8(pattern) ? plain_shape.search(pattern) : std::nullopt;
  return parts ? std::string(parts->at(1)) : std::string();
}

}  // namespace

struct Regex::Compiled {
  std::string needed_text;
  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  Owned<pcre2_match_data> match{nullptr, pcre2_match_data_free};
  Owned<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Regex::Regex(std::string_view pattern) : compiled_(std::make_shared<Compiled>()) {
  const std::string source = escape_hyphens_after_classes(pattern);
  const Owned<pcre2_compile_context> context(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_BAD_ESCAPE_IS_LITERAL);
  int error = 0;
  PCRE2_SIZE offset = 0;
  compiled_->code.reset(pcre2_compile(units(source), source.size(),
                                      PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C, &error,
                                      &offset, context.get()));
  if (!compiled_->code) throw Error("invalid regular expression at offset {}: {}", offset, describe(error));
  compiled_->needed_text = text_behind_every_match(pattern);
  // Where there is no JIT, matching falls back to the interpreter by itself.
  pcre2_jit_compile(compiled_->code.get(), PCRE2_JIT_COMPLETE);
  compiled_->match.reset(pcre2_match_data_create_from_pattern(compiled_->code.get(), nullptr));
  pcre2_set_match_limit(compiled_->limits.get(), match_budget);
  pcre2_set_heap_limit(compiled_->limits.get(), 32 << 10);
}

std::size_t Regex::group_count() const {
  return pcre2_get_ovector_count(compiled_->match.get()) - 1;
}

std::optional<Regex::Groups> Regex::search(std::string_view text, std::size_t offset) const {
  if (offset == 0 && !contains(text, compiled_->needed_text)) return std::nullopt;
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

}  // namespace harrier
