#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "container/engine/client_config.hpp"
#include "container/engine/engine_address.hpp"
#include "container/requests/create_request.hpp"
#include "container/requests/passthrough.hpp"
#include "tests/support/harness.hpp"

namespace harrier::container {
namespace {

Json host_config_of(const std::vector<std::string>& words, bool restarts = false) {
  const Passthrough passthrough{.private_folders = {{"/no/tmp", "/no/backing"}},
                                .engine_socket = "/no/run/docker.sock",
                                .proxy_socket = "/no/proxy.sock"};
  Json request = Json::object();
  apply_flags(words, {.directory = "/no/tmp/work"}, request);
  passthrough.apply(request, Passthrough::Devices::as_asked, restarts);
  return request["HostConfig"];
}

TEST(EngineAddress, ComesFromTheSettingThenTheVariableThenTheContext) {
  const testing::ScratchFolder folder;
  const std::string id = hex_encode(sha256("far"));
  folder.write("config.json", R"({"currentContext": "far"})");
  folder.write("contexts/meta/" + id + "/meta.json", R"({"Endpoints": {"docker": {"Host": "tcp://far:2376"}}})");
  const fs::path authority = folder.write("contexts/tls/" + id + "/docker/ca.pem", "");
  StringMap variables{{"DOCKER_CONFIG", folder.path()}};
  EXPECT_EQ(find_engine("", variables).text(), "tcp://far:2376");
  EXPECT_EQ(find_engine("", variables).tls.value().authority, authority);
  EXPECT_FALSE(follows_context_elsewhere(variables, "tcp://far:2376"));
  variables["DOCKER_CONTEXT"] = "gone";
  EXPECT_THAT(testing::error_of([&] { find_engine("", variables); }), ::testing::HasSubstr("'gone' does not exist"));
  variables["DOCKER_HOST"] = "tcp://near";
  EXPECT_EQ(find_engine("", variables).text(), "tcp://near:2375");
  EXPECT_FALSE(find_engine("", variables).tls);
  EXPECT_EQ(find_engine("unix:///a.sock", variables).text(), "/a.sock");
  EXPECT_THAT(testing::error_of([] { parse_engine_address("ssh://far"); }), ::testing::HasSubstr("tcp://HOST:PORT"));
}

TEST(ClientProxies, OfTheEngineReplaceTheDefaultOnes) {
  const testing::ScratchFolder folder;
  folder.write("config.json", R"({"proxies": {"default": {"noProxy": "a"}, "unix:///b.sock": {"allProxy": "b"}}})");
  const StringMap variables{{"DOCKER_CONFIG", folder.path()}};
  EXPECT_EQ(client_proxies(variables, "/a.sock"), (StringMap{{"NO_PROXY", "a"}, {"no_proxy", "a"}}));
  EXPECT_EQ(client_proxies(variables, "/b.sock"), (StringMap{{"ALL_PROXY", "b"}, {"all_proxy", "b"}}));
}

TEST(Options, MayEndWithAnImageAndItsCommand) {
  std::vector<std::string> words{"-itu", "7", "--rm", "--name=a", "--entrypoint", "sh", "mysql:8", "--port", "1"};
  EXPECT_THAT(take_command(words), ::testing::ElementsAre("mysql:8", "--port", "1"));
  EXPECT_EQ(words.back(), "sh");
  words = {"--health-cmd", "'redis-cli", "ping'"};
  EXPECT_THAT(take_command(words), ::testing::IsEmpty());
}

TEST(Mounts, MayBeRelativeAndAreMovedByEveryRoute) {
  const Json host = host_config_of({"-v", "./a/:/a:ro", "--mount=type=bind,src=..,dst=/b",
                                    "--mount=dst=/c,volume-opt=o=bind,volume-opt=device=/no/tmp/c"});
  EXPECT_EQ(host["Binds"][0], "/no/backing/work/a:/a:ro");
  EXPECT_EQ(host["Mounts"][0]["Source"], "/no/backing");
  EXPECT_EQ(host["Mounts"][1]["VolumeOptions"]["DriverConfig"]["Options"]["device"], "/no/backing/c");
}

TEST(Mounts, OfAParentHoldTheJobsFoldersAndSocket) {
  EXPECT_EQ(host_config_of({"-v", "/no:/host:ro"})["Mounts"], Json::parse(R"([
      {"Type": "bind", "Source": "/no/proxy.sock", "Target": "/host/run/docker.sock", "ReadOnly": true},
      {"Type": "bind", "Source": "/no/backing", "Target": "/host/tmp", "ReadOnly": true}])"));
  // One more mount would spread to the host.
  EXPECT_FALSE(host_config_of({"-v", "/no:/host:rshared"}).contains("Mounts"));
  EXPECT_EQ(host_config_of({"-v", "/no:/host", "-v", "/var/run/docker.sock:/s"}, true),
            Json::parse(R"({"Binds": ["/no:/host", "/no/run/docker.sock:/s"]})"));
}

TEST(Policy, CoversAVolumeThatBindsAFolder) {
  const auto error_for = [](const std::string& device) {
    const Json request{{"DriverOpts", {{"o", "bind"}, {"device", device}}}};
    return testing::error_of([&] { enforce_volume_policy({.allow_host_mounts = false}, request, {"/no/work"}); });
  };
  EXPECT_THAT(error_for("/etc"), ::testing::HasSubstr("forbids mounting /etc"));
  EXPECT_EQ(error_for("/no/work/data"), "no error");
}

}  // namespace
}  // namespace harrier::container
