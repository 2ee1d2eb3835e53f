#include "base/text/command_line.hpp"

#include <algorithm>
#include <utility>

namespace harrier {
namespace {

std::string quote_argument(std::string_view word) {
  if (!word.empty() && word.find_first_of(" \t\n\v\"") == std::string_view::npos) return std::string(word);
  std::string quoted = "\"";
  std::size_t backslashes = 0;
  for (const char c : word) {
    if (c == '"') quoted.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    quoted += c;
  }
  return quoted.append(backslashes, '\\') + '"';
}

}  // namespace

std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!quoted && (text[at] == ' ' || text[at] == '\t')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const std::size_t backslashes = std::min(text.find_first_not_of('\\', at), text.size()) - at;
    if (backslashes > 0) {
      const bool before_quote = text.substr(at + backslashes).starts_with('"');
      words.back().append(before_quote ? backslashes / 2 : backslashes, '\\');
      at += backslashes - 1;
      if (before_quote && backslashes % 2 == 1) words.back() += text[++at];
    } else if (text[at] != '"') {
      words.back() += text[at];
    } else if (quoted && text.substr(at + 1).starts_with('"')) {
      words.back() += text[++at];
    } else {
      quoted = !quoted;
    }
  }
  return words;
}

std::string join_arguments(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ").append(quote_argument(word));
  return line;
}

}  // namespace harrier
