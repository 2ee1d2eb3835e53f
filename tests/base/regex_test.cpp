#include "base/text/regex.hpp"

#include "tests/support/harness.hpp"

namespace harrier {
namespace {

TEST(RegexInALongText, FindsTheFirstMatchWhereverItLies) {
  const Regex pattern("(?<=é)x+y|^start");
  std::string filler;
  for (int count = 0; count < 1500; ++count) {
    filler += count % 7 == 0 ? "startéé" : "é";
    const std::string text = '-' + filler + "xxxyéxy" + filler;
    const std::optional<Regex::Groups> found = pattern.search(text);
    ASSERT_TRUE(found) << count;
    EXPECT_EQ(found.value().front().data() - text.data(), 1 + filler.size());
    EXPECT_EQ(found.value().front(), "xxxy");
  }
}

TEST(RegexInALongText, IsGivenUpIfEachPlaceCostsTheWholeText) {
  std::string line;
  for (int count = 0; count < 100'000; ++count) line += "\"k\":[1,2],";
  EXPECT_THROW(Regex(R"((?:ERROR)? ?(.+):(\d+): (.*))").search(line + " done"), RegexTooCostly);
}

}  // namespace
}  // namespace harrier
