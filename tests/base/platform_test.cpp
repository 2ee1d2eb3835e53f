// The rules of Windows that shared code holds, which need no Windows to be tested.
#include <rapidcheck/gtest.h>

#include "base/os/files.hpp"
#include "base/os/variables.hpp"
#include "base/text/command_line.hpp"
#include "tests/support/harness.hpp"

namespace harrier {
namespace {

RC_GTEST_PROP(CommandLine, AnyWordsComeBackAsTheyWere, ()) {
  const auto word = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a \t\n\"\\&%")));
  const auto words = *rc::gen::container<std::vector<std::string>>(word);
  RC_ASSERT(split_arguments(join_arguments(words)) == words);
}

TEST(CommandLine, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(join_arguments({R"(C:\a\)", R"(C:\a b\)", "", R"(say "hi")"}), R"(C:\a\ "C:\a b\\" "" "say \"hi\"")");
}

TEST(Variables, OnWindowsTheFirstSpellingStaysAndTheLastValueWins) {
  StringMap all{{"HTTP_PROXY", "host's"}, {"http_proxy", "host's"}, {"Path", "C:"}, {"größe", "1"}};
  Variables variables(&all, windows_platform);
  variables["Http_Proxy"] = "step's";
  variables["GRÖßE"] = "2";
  variables.offer("path", "D:");
  EXPECT_EQ(all, (StringMap{{"HTTP_PROXY", "step's"}, {"PATH", "C:"}, {"größe", "2"}}));
  EXPECT_EQ(variable_in(all, "pAtH", windows_platform), "C:");
}

TEST(Variables, OnLinuxLetterCaseCounts) {
  StringMap all{{"Path", "1"}};
  Variables(&all, linux_platform).offer("PATH", "2");
  EXPECT_EQ(all, (StringMap{{"PATH", "2"}, {"Path", "1"}}));
}

TEST(RelativeTo, GivesWhatFollowsTheFolder) {
  EXPECT_EQ(relative_to("/a/b/./c/d.yml", "/a/b"), "c/d.yml");
  EXPECT_EQ(relative_to("/a/b/c", "/A/B/"), "c");
  EXPECT_EQ(relative_to("/a/b", "/a/b"), ".");
  EXPECT_EQ(relative_to("/a", "/"), "a");
}

TEST(PlainName, WindowsRefusesWhatWouldLeadElsewhere) {
  for (const char* name : {"..\\up", "C:", "file:stream", "NUL", "con.txt", "Com1", "dot.", "blank ", "a*"}) {
    EXPECT_FALSE(is_plain_name(name, windows_platform)) << name;
    EXPECT_TRUE(is_plain_name(name, linux_platform)) << name;
  }
  for (const char* name : {"console.js", ".git", "com", "größe v1.2"})
    EXPECT_TRUE(is_plain_name(name, windows_platform)) << name;
}

}  // namespace
}  // namespace harrier
