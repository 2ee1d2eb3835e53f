#include "config/config.hpp"
#include "tests/support/harness.hpp"

namespace harrier::config {
namespace {

TEST(TeamKeys, WhatCanNeverWorkIsAnErrorWithItsLine) {
  for (const auto& [line, complaint] :
       StringMap{{"allow = { repositories = [] }", "can match no job"},
                 {"allow = { repositories = ['acme'] }", "can match no repository"},
                 {"allow = { repositories = ['https://github.com/acme/x'] }", "can match no repository"},
                 {"allow = { repositories = ['acme/'] }", "can match no repository"},
                 {"allow = { events = ['pull-request'] }", "the nearest is 'pull_request'"},
                 {"allow = { events = ['workflow_call'] }", "can match no job's event"},
                 {"allow = { refs = ['main'] }", "can match no ref"},
                 {"allow = { refs = ['release/*'] }", "can match no ref"},
                 {"allow = { fork = false }", "the nearest known key is 'forks'"},
                 {"max_time = '0s'", "raise max_time"},
                 {"server = 'labs'", "there is no server named 'labs'"},
                 {"mount = [{ source = '/no/such/data' }]", "does not exist"},
                 {"mount = [{ source = '/usr', path = 'data' }]", "must start with /"},
                 {"mount = [{ source = '/usr', path = '/data/..' }]", "something below it"},
                 {"mount = [{ source = '/usr' }, { source = '/etc', path = '/usr/' }]", "two mounts"},
                 {"groups = ['no-such-group']", "there is no group"},
                 {"env = { 'A=B' = 'x' }", "a variable's name"},
                 {"warm = { git = true }", "takes a size with its unit"},
                 {"warm = { caches = '1G' }", "the nearest known key is 'cache'"},
                 {"warm = { images = [''] }", "has no name"},
                 {"warm = { images = ['a'], image_refresh = '1ms' }", "a second at least"},
                 {"warm = { images = ['a'] }\ndocker = { enabled = false }", "needs Docker"},
                 {"env = { A = 1 }", "takes text"}}) {
    const std::string text = "[[pool]]\nname = 'p'\n" + line;
    const std::string error = testing::error_of([&text] { parse_config(text, "h.toml"); });
    EXPECT_THAT(error, ::testing::StartsWith("h.toml:3:")) << line;
    EXPECT_THAT(error, ::testing::HasSubstr(complaint));
  }
}

TEST(TeamKeys, RulesThatCanMatchAreTakenAndVariablesStayAsWritten) {
  const Config config = parse_config(R"(
    [jobs]
    allow = { forks = false }
    [[pool]]
    name = "p"
    Allow = { Repositories = ["*", "acme*", "a.b/*-c"], events = ["PUSH", "pull*"], refs = ["*", "refs/*", "*/main"] }
    env = { no_proxy = " a ", NO_PROXY = "b" })",
                                     "h.toml");
  EXPECT_FALSE(config.default_pool.policy.forks);
  EXPECT_TRUE(config.pools[0].policy.forks);
  EXPECT_EQ(config.pools[0].policy.repositories.size(), 3);
  EXPECT_EQ(config.pools[0].grants.variables, (StringMap{{"no_proxy", " a "}, {"NO_PROXY", "b"}}));
}

TEST(TeamKeys, ARunnerBelongsToTheServerThatItIsRegisteredAt) {
  const std::string acme = "[[server]]\nname = 'acme'\nurl = 'https://github.com/acme/'\n";
  const std::string labs = "[[server]]\nname = 'labs'\nurl = 'https://github.com/labs'\n";
  const std::string pool = "[[pool]]\nname = 'p'\n";
  const Config config = parse_config(acme + labs + pool + "server = 'Labs'", "h.toml");
  EXPECT_EQ(config.server_of("P", "").name, "labs");
  EXPECT_EQ(config.server_of("p", "https://github.com/ACME").name, "acme");
  EXPECT_EQ(config.server_of("", "https://github.com/labs/repository").name, "labs");
  EXPECT_EQ(config.server_of("p", "https://github.com/other").name, "");
  EXPECT_EQ(parse_config(acme + pool, "h.toml").pools[0].server, "acme");
  EXPECT_EQ(parse_config("[github]\nurl = 'https://github.com/old'\n" + acme + pool, "h.toml").pools[0].server, "");
  const auto error_in = [](const std::string& text) {
    return testing::error_of([&] { parse_config(text, "h.toml"); });
  };
  EXPECT_THAT(error_in(acme + labs + pool), ::testing::HasSubstr("set server to one of acme, labs"));
  EXPECT_THAT(error_in(acme + acme), ::testing::HasSubstr("two servers"));
}

}  // namespace
}  // namespace harrier::config
