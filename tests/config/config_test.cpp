#include "config/config.hpp"

#include "tests/support/harness.hpp"

namespace harrier::config {
namespace {

using testing::error_of;
using ::testing::HasSubstr;

constexpr std::string_view sample = R"([github]
url = "https://github.com/acme"
token_file = "pat"

[[pool]]
name = "gpu"
labels = ["gpu-runner"]
runners = 8
)";

std::string as_utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(Config, RefusesWhatWouldExhaustTheStackTheMemoryOrThePatience) {
  const auto repeated = [](std::string_view format, int count) {
    std::string text;
    for (int number = 0; number < count; ++number) text += replace_all(format, "#", std::to_string(number));
    return text;
  };
  const auto error_in = [](const std::string& text) { return error_of([&] { parse_config(text, "h.toml"); }); };
  for (const char* part : {".a", " . \"a\\\"\"", ".'.'"}) {
    EXPECT_THAT(error_in("\na" + repeated(part, 100'000) + " = 1"), HasSubstr("h.toml:2:1: a key has more than 32"));
    EXPECT_THAT(error_in("[[a" + repeated(part, 100'000) + "]]"), HasSubstr("more than 32"));
  }
  const std::string level = "a" + repeated(".a", 30) + " = {";
  EXPECT_THAT(error_in(repeated(level, 250) + repeated("}", 250)), HasSubstr("unknown key 'a'"));
  EXPECT_THAT(error_in(repeated(level, 10'000)), HasSubstr("not valid TOML"));
  EXPECT_THAT(error_in(repeated("[[device]]\nname='d#'\n", 3000)), HasSubstr("more than 2000 entries"));
  EXPECT_THAT(error_in(repeated("[[pool]]\nname='p#'\nrunners=1000\n", 11)), HasSubstr("at most 10000 runners"));
}

TEST(Config, ReadsTheSameHoweverItWasSaved) {
  for (const std::string& bytes :
       {std::string(sample), std::string(utf8_bom) + replace_all(sample, "\n", " \r\n"), as_utf16(sample),
        replace_all(sample, "\n", "\r"), replace_all(replace_all(sample, "pool", "Pool"), "labels", "LABELS")}) {
    const Config config = parse_config(bytes, "/etc/h/harrier.toml");
    EXPECT_EQ(config.github.token_file, "/etc/h/pat");
    ASSERT_EQ(config.pools.size(), 1);
    EXPECT_EQ(config.pools[0].runners, 8);
    EXPECT_EQ(config.pool_for({"GPU-runner", "linux"}), config.pools.data());
    EXPECT_EQ(config.pool_for({"gpu-runner", "tpu"}), nullptr);
    EXPECT_EQ(config.pool_for({"gpu-runner"}, "other group"), nullptr);
  }
}

TEST(Config, NamesThePlaceAndTheFix) {
  const std::vector<std::array<std::string, 3>> cases{
      {"token_file", "tokenfile", "f:3:1: unknown key 'tokenfile'; the nearest known key is 'token_file'"},
      {"[[pool]]", "[[pools]]", "f:5:3: unknown key 'pools'; the nearest known key is 'pool'"},
      {"[[pool]]", "[pool]", "f:5:1: each pool needs double brackets"},
      {"= 8", "= \"8\"", "f:8:11: 'runners' must be a whole number from 0 to 1000"},
      {"[\"gpu-runner\"]", "\"gpu-runner\"", "f:7:10: 'labels' must be a list"},
      {"gpu-runner", "a,b", "f:7:11: the label 'a,b' is not usable"},
      {"name = \"gpu\"", "", "f:5:1: this pool has no name"},
      {"\"gpu\"", "gpu", "f:6:8: this is not valid TOML"},
      {"/acme", "", "f:2:7: 'https://github.com/' is not the URL of a repository"},
      {"runners = 8", "Name = \"other\"", "is set twice"},
      {"runners = 8", "[[pool]]\nname = \"GPU\"", "f:9:8: two pools are named 'GPU'"},
      {"runners = 8", "devices = -1", "f:8:11: 'devices' must be a whole number"}};
  for (const auto& edit : cases) {
    EXPECT_THAT(error_of([&] { parse_config(replace_all(sample, edit[0], edit[1]), "f"); }), HasSubstr(edit[2]));
  }
}

}  // namespace
}  // namespace harrier::config
