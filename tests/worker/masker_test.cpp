#include "worker/log/masker.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/text/text.hpp"
#include "worker/log/line_splitter.hpp"

namespace harrier::worker {
namespace {

rc::Gen<std::string> text_of(const std::string& alphabet) {
  return rc::gen::container<std::string>(rc::gen::elementOf(alphabet));
}

/// Marks every occurrence, one secret at a time.
std::string mask_slowly(const std::string& text, const std::vector<std::string>& secrets) {
  std::vector<bool> hidden(text.size());
  for (const std::string& secret : secrets) {
    for (std::size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(at), secret.size(), true);
    }
  }
  std::string masked;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!hidden[at]) masked += text[at];
    if (hidden[at] && (at == 0 || !hidden[at - 1])) masked += "***";
  }
  return masked;
}

std::vector<std::string> lines_in_chunks(const Masker& masker, std::string_view text, std::size_t chunk,
                                         std::size_t longest) {
  std::vector<std::string> lines;
  LineSplitter splitter(&masker, [&](std::string_view line) { lines.push_back(masker.mask(line)); }, longest);
  for (std::size_t at = 0; at < text.size(); at += chunk) splitter.add(text.substr(at, chunk));
  splitter.finish();
  return lines;
}

// No encoded form of these two characters is made of them.
RC_GTEST_PROP(Masker, AgreesWithTheSlowWay, ()) {
  const auto secrets =
      *rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(rc::gen::nonEmpty(text_of("._"))));
  const std::string text = *text_of("._ ");
  Masker masker;
  for (const std::string& secret : secrets) masker.add_value(secret);
  RC_ASSERT(masker.mask(text) == mask_slowly(text, secrets));
}

RC_GTEST_PROP(LineSplitter, ChunksDoNotChangeTheLines, ()) {
  Masker masker;
  masker.add_value("ab");
  const std::string text = *text_of("ab\r\n\xC3\xA9");
  RC_ASSERT(lines_in_chunks(masker, text, *rc::gen::inRange(1, 6), 1000) == lines_in_chunks(masker, text, 1000, 1000));
}

RC_GTEST_PROP(LineSplitter, AnEndlessLineIsNeverCutInsideASecret, ()) {
  Masker masker;
  masker.add_value("secret");
  std::string text;
  for (const int gap : *rc::gen::container<std::vector<int>>(2000, rc::gen::inRange(1, 4)))
    text += std::string(gap, '.') + "secret";
  const std::vector<std::string> lines = lines_in_chunks(masker, text, *rc::gen::inRange(1000, 3000), 8000);
  RC_ASSERT(lines.size() > 1U);
  RC_ASSERT(join(lines, "") == masker.mask(text));
}

TEST(LineSplitter, EndsLinesAsDotNetDoes) {
  EXPECT_THAT(lines_in_chunks(Masker(), "a\r\nb\rc\n\n\r\nlast", 2, 1000),
              ::testing::ElementsAre("a", "b", "c", "", "", "last"));
}

TEST(Masker, KnowsEachForm) {
  Masker masker;
  masker.add_secret("\"it's <a> long&secret/é\"\nsecond line ");
  masker.add_value("\"quoted value\"");
  for (const char* form : {"second line", "c2Vjb25kIGxpbmU=", "ZWNvbmQgbGluZQ==", "second%20line", "quoted value",
                           "\\\"quoted value\\\"", "\"it''s <a> long&secret/é\"",
                           "&quot;it&apos;s &lt;a&gt; long&amp;secret/é&quot;", "\"it's <a> long&", "secret/é\""}) {
    EXPECT_EQ(masker.mask(form), "***") << form;
  }
}

TEST(Masker, APatternKnowsUnicodeSpacesAndWords) {
  Masker masker;
  masker.add_pattern(R"(\s-(?i:password)\s+\S+)");
  masker.add_pattern(R"(\bkey_\d+)");
  EXPECT_EQ(masker.mask("login\u00a0-PassWord\u00a0hunter2\u3000next"), "login***\u3000next");
  EXPECT_EQ(masker.mask("ékey_1 «key_\u0667»"), "ékey_1 «***»");
}

RC_GTEST_PROP(PatternFinder, SkipsNoPatternThatMatches, ()) {
  const std::vector<std::string> atoms{"a",      "b",      "ab",       "bab",    "A",       ".",      "[a|)]",
                                       "\\.",    "\\b",    "(a|bb)",   "(b|)",   "(?i:aB)", "(?i:k)", "(?!ab)",
                                       "(?<=b)", "(?<!a)", "(?:ab.a)", "(?=ba)", "|",       "\\x61",  "(?i)"};
  const std::vector<std::string> counts{"", "", "", "", "?", "*", "+", "{0}", "{2}", "{0,1}?"};
  for (int round = 0; round < 20; ++round) {
    std::string pattern;
    for (int left = *rc::gen::inRange(1, 5); left > 0; --left)
      pattern += *rc::gen::elementOf(atoms) + *rc::gen::elementOf(counts);
    PatternFinder finder;
    try {
      // So that no match is empty.
      finder.add(pattern = '(' + pattern + ").");
    } catch (const Error&) {
      continue;
    }
    const std::string text = replace_all(*rc::gen::resize(12, text_of("aabbAB.K")), "K", "\u212a");
    std::vector<Span> found;
    finder.find_in(text, found);
    RC_ASSERT(found.empty() == !Regex(pattern, Regex::Classes::unicode).search(text));
  }
}

TEST(Masker, TakesAnyNumberOfPatterns) {
  Masker masker;
  for (int number = 100; number < 300; ++number) masker.add_pattern(fmt::format("k{}=.", number));
  for (int number = 100; number < 300; ++number) EXPECT_EQ(masker.mask(fmt::format("k{}=x", number)), "***");
}

TEST(Masker, HidesMoreInLogsThanItWithholdsFromOutputs) {
  Masker masker;
  masker.add_value("password");
  EXPECT_EQ(masker.mask("cGFzc3dvcmQK"), "***cmQK");
  EXPECT_FALSE(masker.contains_secret("cGFzc3dvcmQK"));
  EXPECT_TRUE(masker.contains_secret("my password"));
}

}  // namespace
}  // namespace harrier::worker
