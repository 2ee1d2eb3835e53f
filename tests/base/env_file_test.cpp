#include "base/text/env_file.hpp"

#include <rapidcheck.h>

#include "tests/support/harness.hpp"

namespace harrier {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> entries_of(std::string_view bytes) {
  std::vector<std::string> entries;
  for (const EnvFile::Entry& entry : EnvFile::parse(bytes).entries)
    entries.push_back(entry.name + '|' + entry.value.value_or("(none)"));
  return entries;
}

TEST(EnvFile, TakesQuotesCommentsAndExport) {
  EXPECT_THAT(entries_of("# A=1\n\nexport B = two words  # why\nC='a # \\n$HOME'\nD=\"x\\n\\\"y\\\" C:\\temp\" # z\n"
                         "E=\nF=\"\"\nG=http://h/#top\nexporter=1\nH= # nothing\nI=#fff"),
              ElementsAre("B|two words", "C|a # \\n$HOME", "D|x\n\"y\" C:\\temp", "E|(none)", "F|", "G|http://h/#top",
                          "exporter|1", "H|(none)", "I|#fff"));
}

TEST(EnvFile, AQuotedValueMaySpanLinesHoweverTheyEnd) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    const std::string text = "\xEF\xBB\xBFKEY=\"one" + end + "B=two\"" + end + "oops" + end + "C=3" + end;
    EXPECT_THAT(entries_of(text), ElementsAre("KEY|one\nB=two", "C|3"));
    EXPECT_THAT(EnvFile::parse(text).faulty_lines, ElementsAre(3));
  }
}

TEST(EnvFile, AQuoteThatIsNotClosedSwallowsNoOtherLine) {
  const std::string text = "A=\"open\nB=\"b\"\nC=\"x\" y\n=1";
  EXPECT_THAT(entries_of(text), ElementsAre("A|\"open", "B|b", "C|\"x\" y"));
  EXPECT_THAT(EnvFile::parse(text).faulty_lines, ElementsAre(1, 3, 4));
}

TEST(EnvFile, AnyValueIsReadBackAsItWasWritten) {
  EXPECT_TRUE(rc::check([] {
    const auto value = *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a \t#\"'\\n$=\r\n")));
    RC_ASSERT(entries_of(env_file_line("A", value) + "B=1") == (std::vector<std::string>{"A|" + value, "B|1"}));
  }));
}

}  // namespace
}  // namespace harrier
