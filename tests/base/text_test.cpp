#include <rapidcheck/gtest.h>

#include "base/crypto/crypto.hpp"
#include "base/net/proxy.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "base/text/regex.hpp"
#include "base/text/unicode.hpp"
#include "tests/support/harness.hpp"

namespace harrier {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

RC_GTEST_PROP(Encoding, RoundTrips, (const std::string& bytes)) {
  RC_ASSERT(base64_decode(base64_encode(bytes)) == bytes);
  RC_ASSERT(base64_decode(base64url_encode(bytes)) == bytes);
  RC_ASSERT(percent_decode(percent_encode(bytes)) == bytes);
  RC_ASSERT(is_valid_utf8(repair_utf8(bytes)));
}

TEST(Encoding, KnownAnswers) {
  EXPECT_EQ(base64_encode("\xFB\xFF"), "+/8=");
  EXPECT_EQ(base64url_encode("\xFB\xFF"), "-_8");
  EXPECT_EQ(base64_decode("a!bc"), std::nullopt);
  EXPECT_EQ(percent_encode("a b/~é"), "a%20b%2F~%C3%A9");
  EXPECT_EQ(percent_decode("%4%zz%41"), "%4%zzA");
  EXPECT_EQ(percent_encode("a\0b"s), "a%00b");
  EXPECT_EQ(percent_decode("a%00+"), "a\0+"s);
  EXPECT_EQ(percent_encode(std::string_view("a").substr(0, 0)) + percent_decode(std::string_view("a").substr(0, 0)),
            "");
  EXPECT_EQ(percent_encode(std::string(9 << 20, ' ')).size(), 27 << 20);
}

TEST(Unicode, ReadsFilesAsTheyAreSaved) {
  for (const std::string& bytes : {"a\U0001F600"s, "\xEF\xBB\xBF"s + "a\U0001F600", "\xFF\xFE\x61\0\x3D\xD8\0\xDE"s,
                                   "\xFE\xFF\0a\xD8\x3D\xDE\0"s}) {
    EXPECT_EQ(decode_text_file(bytes), "a\U0001F600");
  }
  EXPECT_EQ(decode_text_file("a\0b\0"s), "a\0b\0"s);
  EXPECT_EQ(decode_text_file("\xFE\xFF\xDE\0\0z\0"s), "\uFFFDz");
  EXPECT_EQ(repair_utf8("a\xE2\x82z\xFF"), "a\uFFFDz\uFFFD");
  EXPECT_EQ(utf16_prefix("é\U0001F600b", 2), "é");
  EXPECT_EQ(without_control_characters("a\n\x1b[1m\u009Bé"), "a  [1m é");
}

TEST(Time, ReadsAndWritesWhatDotNetDoes) {
  const WallTime time = parse_time("2026-01-02T03:04:05.1234567Z").value();
  EXPECT_EQ(format_time(time, 7), "2026-01-02T03:04:05.1234567Z");
  EXPECT_EQ(format_time(time, 0), "2026-01-02T03:04:05Z");
  EXPECT_EQ(parse_time("2026-01-02T05:04:05.1234567+02:00"), time);
  EXPECT_EQ(parse_time("0001-01-01T00:00:00"), std::nullopt);
  EXPECT_EQ(parse_timespan("0.00:05:00.0000"), 5min);
  EXPECT_EQ(parse_timespan("01:00:00.5"), 1h + 500ms);
  EXPECT_EQ(parse_timespan("soon"), std::nullopt);
}

TEST(Json, IsAsLenientAsDotNet) {
  const Json fields =
      parse_json("\xEF\xBB\xBF{\"AgentId\": \"7\", \"big\": 9007199254740993, \"On\": \"True\", \"no\": null}", "it");
  EXPECT_EQ(json_integer(fields, "agentId"), 7);
  EXPECT_EQ(json_string(fields, "big"), "9007199254740993");
  EXPECT_TRUE(json_bool(fields, "on"));
  EXPECT_TRUE(json_bool(fields, "no", true));
  EXPECT_FALSE(try_parse_json(std::string(max_json_depth + 1, '[') + std::string(max_json_depth + 1, ']')));
}

TEST(Url, KeepsSecretsOutOfLogsAndResolvesAsABrowserDoes) {
  EXPECT_EQ(printable_url("https://user:secret@Host:8443/a/b?sig=secret"), "https://host:8443/a/b");
  EXPECT_EQ(resolve_url("https://host/42/", "acquirejob"), "https://host/42/acquirejob");
  EXPECT_EQ(resolve_url("https://host/42", "acquirejob"), "https://host/acquirejob");
}

TEST(Proxy, FollowsTheOfficialRulesAndKnowsAddresses) {
  const ProxySettings proxies = ProxySettings::from_environment(
      {{"https_proxy", "lower:3128"},
       {"HTTPS_PROXY", "upper"},
       {"NO_PROXY", "a.example, .b.example,c.example:8443,192.0.2.0/25,2001:db8::/32"}});
  for (const char* direct : {"https://a.example/", "https://x.A.example/", "https://x.b.example/",
                             "https://c.example:8443/", "https://192.0.2.127/", "https://[2001:db8::1]/",
                             "https://localhost/", "https://127.0.0.2/", "https://[::1]/", "http://other.example/"}) {
    EXPECT_EQ(proxies.proxy_for(Url::parse(direct).value()), "") << direct;
  }
  for (const char* proxied : {"https://xa.example/", "https://b.example/", "https://c.example/", "https://192.0.2.128/",
                              "wss://other.example/"}) {
    EXPECT_EQ(proxies.proxy_for(Url::parse(proxied).value()), "http://lower:3128") << proxied;
  }
}

TEST(Sha256, OfAnEndlessFileCanBeStopped) {
  const auto hash = [] { sha256_of_file(open_for_reading("/dev/zero").get(), [] { throw Error("enough"); }); };
  EXPECT_EQ(testing::error_of(hash), "enough");
}

// The expected classes are .NET 10's answers.
TEST(Regex, HasDotNetsUnicodeClassesOnRequest) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> samples{
      {"s", {" ", "\v", "\u0085", "\u00a0", "\u1680", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"}},
      {"w", {"a", "_", "é", "ж", "語", "\u02b0", "\u0301", "\u203f"}},
      {"wd", {"7", "\u0667", "\uff17"}},
      {"", {"-", "\x1c", "²", "\u2167", "\u0903", "\u180e", "\u200b", "\u200d", "\ufeff", "😀"}}};
  for (const char letter : {'s', 'w', 'd'}) {
    const char opposite = static_cast<char>(letter - 'a' + 'A');
    for (const auto& [letters, characters] : samples) {
      for (const std::string& character : characters) {
        const auto matches = [&](const char* shape, char escape) {
          return Regex(fmt::format(fmt::runtime(shape), escape), Regex::Classes::unicode).search(character).has_value();
        };
        const bool is_member = letters.find(letter) != std::string::npos;
        SCOPED_TRACE(fmt::format("\\{} and '{}'", letter, character));
        for (const char* shape : {R"(\{})", R"([]\{}])"}) {
          EXPECT_EQ(matches(shape, letter), is_member);
          EXPECT_EQ(matches(shape, opposite), !is_member);
        }
        EXPECT_EQ(matches(R"([^]\{}])", letter), !is_member);
        EXPECT_EQ(Regex(std::string{'\\', letter}).search(character).has_value(), is_member && character.size() == 1);
      }
    }
  }
}

TEST(Regex, HasDotNetsWordBoundariesOnRequest) {
  const auto matches = [](const char* pattern, const std::string& text) {
    return Regex(pattern, Regex::Classes::unicode).search(text).has_value();
  };
  for (const std::string neighbour : {"a", "é", "\u0301", "\u200d", "\u203f"}) {
    EXPECT_FALSE(matches(R"(\bx)", neighbour + 'x') || matches(R"(x\b)", 'x' + neighbour)) << neighbour;
    EXPECT_TRUE(matches(R"(\Bx)", neighbour + 'x')) << neighbour;
  }
  for (const std::string neighbour : {"", " ", "\u00a0", "²", "\U0001d400"}) {
    EXPECT_TRUE(matches(R"(\bx\b)", neighbour + 'x' + neighbour)) << neighbour;
    EXPECT_FALSE(matches(R"(\Bx)", neighbour + 'x')) << neighbour;
  }
  EXPECT_TRUE(matches(R"(^[\b]\\b[\w-.]+$)", "\b\\bé-."));
}

TEST(Regex, NamesWhatEveryMatchHolds) {
  const auto clues = [](const char* pattern) {
    std::vector<std::string> texts;
    for (const RegexClue& clue : clues_of(pattern)) texts.push_back(clue.text + (clue.ignores_case ? "/i" : ""));
    return join(texts, " ");
  };
  EXPECT_EQ(clues(R"(\bv1\.[a-f]{40})"), "v1.");
  EXPECT_EQ(clues(R"(\s-(?i:password|pwd)=)"), "word/i pwd/i");
  EXPECT_EQ(clues("(?<=[?&]sig=).+"), "sig=");
  EXPECT_EQ(clues("(?!long)(longer)?abc*"), "ab");
  for (const char* pattern : {"abc|.", "(?i)abc", R"(\x41bc)", "[[:alpha:]]abc", "abc(?#)?", "abc{x"})
    EXPECT_EQ(clues(pattern), "") << pattern;
}

TEST(Regex, TakesDotNetSyntaxAndHasABudget) {
  EXPECT_EQ(Regex(R"((?<=v)([\w-.]+)\u0021)").search("v1.2-a!").value()[1], "1.2-a");
  EXPECT_THROW(Regex("^(a|aa)+$").search(std::string(200, 'a') + 'b'), RegexTooCostly);
  EXPECT_THAT(testing::error_of([] { const Regex unclosed("a("); }), ::testing::HasSubstr("at offset 2"));
}

}  // namespace
}  // namespace harrier
