#include "worker/log/masker.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier::worker {
namespace {

constexpr std::size_t hashed_bytes = 4;

std::string replace_each(std::string_view text,
                         std::initializer_list<std::pair<std::string_view, std::string_view>> changes) {
  std::string result(text);
  for (const auto& [from, to] : changes) result = replace_all(result, from, to);
  return result;
}

std::string json_form(std::string_view value) {
  std::string escaped;
  for (const char c : replace_each(value, {{"\\", "\\\\"},
                                           {"\"", "\\\""},
                                           {"\n", "\\n"},
                                           {"\r", "\\r"},
                                           {"\t", "\\t"},
                                           {"\b", "\\b"},
                                           {"\f", "\\f"},
                                           {"\u0085", "\\u0085"},
                                           {"\u2028", "\\u2028"},
                                           {"\u2029", "\\u2029"}})) {
    escaped += static_cast<unsigned char>(c) < ' ' ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

/// PowerShell breaks a value at an ampersand when it quotes it in an error.
std::vector<std::string_view> powershell_pieces(std::string_view value) {
  const std::size_t plus = value.find("&+");
  const std::size_t ampersand = value.rfind('&');
  if (ampersand == std::string_view::npos) return {};
  const std::size_t head = plus != std::string_view::npos ? plus + 2 : ampersand + 1;
  const std::size_t skipped = plus != std::string_view::npos ? utf16_prefix(value.substr(head), 1).size() : 0;
  std::vector<std::string_view> pieces{value.substr(0, head), value.substr(head + skipped)};
  std::erase_if(pieces, [](std::string_view piece) { return piece.size() < 6; });
  return pieces;
}

std::vector<std::string> official_forms(std::string_view value) {
  std::vector<std::string> forms{
      std::string(value),
      replace_all(value, "\"", "\\\""),
      replace_all(value, "'", "''"),
      json_form(value),
      percent_encode(value),
      replace_each(value, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&apos;"}})};
  for (std::size_t shift = 0; shift < 3 && shift < value.size(); ++shift)
    forms.push_back(base64_encode(value.substr(shift)));
  if (value.size() > 8 && value.starts_with('"') && value.ends_with('"'))
    forms.emplace_back(value.substr(1, value.size() - 2));
  for (const std::string_view piece : powershell_pieces(value)) forms.emplace_back(piece);
  return forms;
}

bool is_inside_character(std::string_view text, std::size_t at) {
  return at < text.size() && (text[at] & 0xC0) == 0x80;
}

void find_matches(const Regex& pattern, std::string_view text, std::vector<Span>& found) {
  try {
    for (std::size_t from = 0; from < text.size();) {
      const std::optional<Regex::Groups> match = pattern.search(text, from);
      if (!match) return;
      const auto begin = static_cast<std::size_t>(match->front().data() - text.data());
      if (!match->front().empty()) found.push_back({begin, begin + match->front().size()});
      // One character on, as matches may overlap; but within a long match that would take quadratic time.
      constexpr std::size_t overlap_searched = 256;
      from = std::max(begin + 1, std::max(begin + match->front().size(), overlap_searched) - overlap_searched);
      while (is_inside_character(text, from)) ++from;
    }
  } catch (const RegexTooCostly&) {
    found.push_back({0, text.size()});
  }
}

}  // namespace

std::size_t StringFinder::hash_of_start(const char* four_bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, four_bytes, hashed_bytes);
  return (word * 0x9E3779B1U) >> (32 - hash_bits);
}

void StringFinder::add(std::string text) {
  longest_ = std::max(longest_, text.size());
  if (text.size() >= hashed_bytes) {
    starts_[hash_of_start(text.data())] = 1;
    strings_.insert(std::move(text));
  } else if (!text.empty() && std::find(short_strings_.begin(), short_strings_.end(), text) == short_strings_.end()) {
    short_strings_.push_back(std::move(text));
  }
}

std::size_t StringFinder::longest_prefix_of(std::string_view text) const {
  // The longest prefix sorts at or before the text; anything in between shares it.
  while (text.size() >= hashed_bytes) {
    const auto after = strings_.upper_bound(text);
    if (after == strings_.begin()) break;
    const std::string& candidate = *std::prev(after);
    if (text.starts_with(candidate)) return candidate.size();
    text = text.substr(
        0, std::mismatch(text.begin(), text.end(), candidate.begin(), candidate.end()).first - text.begin());
  }
  return 0;
}

void StringFinder::find_in(std::string_view text, std::vector<Span>& found) const {
  const auto note = [&found](std::size_t begin, std::size_t size) {
    if (!found.empty() && begin >= found.back().begin && begin <= found.back().end) {
      found.back().end = std::max(found.back().end, begin + size);
    } else {
      found.push_back({begin, begin + size});
    }
  };
  const auto may_start = [&](std::size_t at) { return starts_[hash_of_start(&text[at])]; };
  for (std::size_t at = 0; at + hashed_bytes <= text.size(); ++at) {
    // Four places to a branch.
    while (at + 4 + hashed_bytes <= text.size() &&
           (may_start(at) | may_start(at + 1) | may_start(at + 2) | may_start(at + 3)) == 0)
      at += 4;
    if (may_start(at) == 0) continue;
    if (const std::size_t size = longest_prefix_of(text.substr(at)); size != 0) note(at, size);
  }
  for (const std::string& wanted : short_strings_) {
    for (std::size_t at = text.find(wanted); at != std::string_view::npos; at = text.find(wanted, at + 1))
      note(at, wanted.size());
  }
}

void PatternFinder::add(std::string_view pattern) {
  patterns_.push_back({Regex(pattern, Regex::Classes::unicode)});
  for (const RegexClue& clue : clues_of(pattern)) patterns_.back().clues |= add_clue(clue);
}

PatternFinder::ClueSet PatternFinder::add_clue(const RegexClue& clue) {
  const ClueSet bit = ClueSet{1} << (clue_count_++ % 64);
  for (std::size_t place = 0; place < clue_bytes; ++place) {
    if (clue.text.size() + place < clue_bytes) {
      for (auto& places : allowed_) places[place] |= bit;
      continue;
    }
    const int byte = static_cast<unsigned char>(clue.text[clue.text.size() + place - clue_bytes]);
    allowed_[clue.ignores_case ? std::tolower(byte) : byte][place] |= bit;
    allowed_[clue.ignores_case ? std::toupper(byte) : byte][place] |= bit;
  }
  return bit;
}

PatternFinder::ClueSet PatternFinder::clues_in(std::string_view text) const {
  // The clues whose first one, two and three places fit the latest bytes. Short ones start as if after NULs.
  ClueSet one = allowed_[0][0];
  ClueSet two = one & allowed_[0][1];
  ClueSet three = two & allowed_[0][2];
  ClueSet whole = 0;
  for (const char byte : text) {
    const auto& places = allowed_[static_cast<unsigned char>(byte)];
    whole |= three & places[3];
    three = two & places[2];
    two = one & places[1];
    one = places[0];
  }
  return whole;
}

void PatternFinder::find_in(std::string_view text, std::vector<Span>& found) const {
  if (patterns_.empty()) return;
  const ClueSet present = clues_in(text);
  for (const Pattern& pattern : patterns_) {
    if (pattern.clues == 0 || (pattern.clues & present) != 0) find_matches(pattern.regex, text, found);
  }
}

void Masker::add_value(std::string_view value) {
  if (value.empty()) return;
  if (!is_valid_utf8(value)) add_value(repair_utf8(value));
  for (std::string& form : official_forms(value)) {
    official_forms_.add(form);
    all_forms_.add(std::move(form));
  }
  // Base64 of the secret with more behind it, as `echo $SECRET | base64` gives, ends differently.
  constexpr std::size_t shortest_unpadded = 6;
  for (std::size_t shift = 0; shift < 3 && shift + shortest_unpadded <= value.size(); ++shift) {
    all_forms_.add(base64_encode(value.substr(shift, (value.size() - shift) / 3 * 3)));
  }
}

void Masker::add_secret(std::string_view value) {
  add_value(value);
  for (const std::string& line : split_list(value, "\r\n")) {
    if (line != value) add_value(line);
  }
}

void Masker::add_pattern(std::string_view pattern) {
  patterns_.add(pattern);
}

std::vector<Span> Masker::secrets_in(const StringFinder& finder, std::string_view text) const {
  std::vector<Span> found;
  finder.find_in(text, found);
  patterns_.find_in(text, found);
  if (found.size() < 2) return found;
  std::sort(found.begin(), found.end(), [](Span left, Span right) { return left.begin < right.begin; });
  std::vector<Span> merged{found[0]};
  for (const Span span : found) {
    if (span.begin <= merged.back().end) {
      merged.back().end = std::max(merged.back().end, span.end);
    } else {
      merged.push_back(span);
    }
  }
  return merged;
}

std::string_view Masker::mask(std::string_view text, std::string& storage) const {
  const std::vector<Span> secrets = secrets_in(all_forms_, text);
  if (secrets.empty()) return text;
  storage.clear();
  std::size_t copied = 0;
  for (const Span secret : secrets) {
    storage.append(text.substr(copied, secret.begin - copied)).append("***");
    copied = secret.end;
  }
  return storage.append(text.substr(copied));
}

std::string Masker::mask(std::string_view text) const {
  std::string storage;
  return std::string(mask(repair_utf8(text), storage));
}

bool Masker::contains_secret(std::string_view text) const {
  return !secrets_in(official_forms_, repair_utf8(text)).empty();
}

std::size_t Masker::safe_cut(std::string_view text) const {
  constexpr std::size_t room_for_patterns = 4096;
  std::size_t cut = text.size() - std::min(text.size(), std::max(all_forms_.longest(), room_for_patterns));
  while (cut > 0 && is_inside_character(text, cut)) --cut;
  // Patterns need valid text; any single byte keeps the offsets.
  std::string searched(text);
  if (!is_valid_utf8(searched))
    std::replace_if(searched.begin(), searched.end(), [](unsigned char c) { return c >= 0x80; }, '?');
  std::vector<Span> secrets = secrets_in(all_forms_, searched);
  all_forms_.find_in(text, secrets);
  for (bool moved = true; std::exchange(moved, false);) {
    for (const Span secret : secrets) {
      if (secret.begin >= cut || secret.end <= cut) continue;
      cut = secret.end;
      moved = true;
    }
  }
  return cut;
}

}  // namespace harrier::worker
