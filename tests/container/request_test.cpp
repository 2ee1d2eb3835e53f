#include "base/text/json.hpp"
#include "container/engine/engine.hpp"
#include "container/engine/network.hpp"
#include "container/images/build_context.hpp"
#include "container/images/images.hpp"
#include "container/names.hpp"
#include "container/requests/create_request.hpp"
#include "tests/support/harness.hpp"

namespace harrier::container {
namespace {

using ::testing::HasSubstr;

Json request_of(const std::vector<std::string>& words) {
  Json request = Json::object();
  apply_flags(words, {{{"PASSED", "on"}}, [](const std::string&) { return "# note\r\nA=file\r\nB=file\r\n"; }},
              request);
  return request;
}

TEST(Flags, BecomeWhatTheDockerClientSends) {
  EXPECT_EQ(request_of({"--gpus",
                        "\"device=0,1\"",
                        "--device=/dev/kfd",
                        "--shm-size",
                        "1.5g",
                        "--ipc=host",
                        "--ulimit",
                        "memlock=-1",
                        "-itu",
                        "7",
                        "--privileged",
                        "--cap-add=SYS_NICE",
                        "--group-add",
                        "video",
                        "-eA=flag",
                        "--env-file",
                        "f",
                        "-e",
                        "PASSED",
                        "--health-cmd",
                        "true",
                        "--health-interval",
                        "1m30s",
                        "-p",
                        "127.0.0.1::80/udp"}),
            Json::parse(R"({
    "Env": ["A=flag", "B=file", "PASSED=on"], "OpenStdin": true, "Tty": true, "User": "7", "ExposedPorts": {"80/udp": {}},
    "Healthcheck": {"Test": ["CMD-SHELL", "true"], "Interval": 90000000000},
    "HostConfig": {
      "DeviceRequests": [{"DeviceIDs": ["0", "1"], "Capabilities": [["gpu"]]}],
      "Devices": [{"PathOnHost": "/dev/kfd", "PathInContainer": "/dev/kfd", "CgroupPermissions": "rwm"}],
      "ShmSize": 1610612736, "IpcMode": "host", "Ulimits": [{"Name": "memlock", "Soft": -1, "Hard": -1}],
      "Privileged": true, "CapAdd": ["SYS_NICE"], "GroupAdd": ["video"],
      "PortBindings": {"80/udp": [{"HostIp": "127.0.0.1", "HostPort": ""}]}}})"));
}

TEST(Flags, ThatCannotBeHonouredAreRefused) {
  EXPECT_THAT(testing::error_of([] { request_of({"--user"}); }), HasSubstr("needs a value"));
  EXPECT_THAT(testing::error_of([] { request_of({"--health-cmd", "'a", "b'"}); }), HasSubstr("double quotes"));
  EXPECT_THAT(testing::error_of([] { request_of({"-p", "70000"}); }), HasSubstr("no port"));
  EXPECT_THAT(testing::error_of([] { request_of({"--cidfile", "f"}); }), HasSubstr("`job` context"));
}

TEST(Policy, CoversEveryWayOut) {
  const Settings strict{.allow_privileged = false, .allow_host_mounts = false};
  for (const char* flag : {"--privileged", "--pid=host", "--cap-add=SYS_ADMIN", "--device=/dev/sda",
                           "--security-opt=seccomp=unconfined", "--volume=/:/host", "--mount=type=bind,src=/,dst=/host",
                           "--mount=dst=/host,volume-opt=device=/", "--volumes-from=a"}) {
    EXPECT_THAT(testing::error_of([&] { enforce_policy(strict, request_of({flag})); }), HasSubstr("forbids")) << flag;
  }
  EXPECT_NO_THROW(enforce_policy(strict, request_of({"--gpus=all", "--volume=named:/data", "--shm-size=1g"})));
}

TEST(Engine, AgreesOnAVersion) {
  EXPECT_EQ(negotiate({{"ApiVersion", "1.41"}, {"MinAPIVersion", "1.12"}}).api_version, "1.41");
  EXPECT_EQ(negotiate({{"ApiVersion", "1.52"}, {"MinAPIVersion", "1.44"}}).api_version, "1.47");
  EXPECT_EQ(negotiate({{"ApiVersion", "1.60"}, {"MinAPIVersion", "1.50"}}).api_version, "1.50");
  EXPECT_THAT(testing::error_of([] { negotiate({{"ApiVersion", "1.39"}}); }), HasSubstr("20.10"));
}

TEST(Names, AreRewrittenByTheMostExactRule) {
  const StringMap rules{{"a/b:1", "exact"}, {"a/b", "any-tag"}, {"a/*", "mirror/*"}};
  EXPECT_EQ(rewrite_image("docker://a/b:1", rules), "exact");
  EXPECT_EQ(rewrite_image("a/b:2", rules), "any-tag:2");
  EXPECT_EQ(rewrite_image("a/c@sha256:0", rules), "mirror/c@sha256:0");
  EXPECT_EQ(rewrite_image("other:5000/a/b", rules), "other:5000/a/b");
}

TEST(BuildContext, FollowsDockerignoreAndKnowsBuildKitsSyntax) {
  const IgnoreRules rules("\xEF\xBB\xBF**/*.log\r\n/build\r\n!build/keep\r\n");
  EXPECT_TRUE(rules.ignores("a/b.log") && rules.ignores("build/x"));
  EXPECT_FALSE(rules.ignores("build/keep") || rules.ignores("a/build"));
  EXPECT_TRUE(needs_buildkit("FROM a\nRUN --mount=type=cache,target=/c true"));
  EXPECT_FALSE(needs_buildkit("FROM a\nRUN pip install --user b"));
  EXPECT_THAT(base_images("FROM a AS Tools\nfrom tools\nFROM scratch\nFROM --platform=x b"),
              ::testing::ElementsAre("a", "b"));
}

TEST(Network, FollowsTheBestDefaultRoute) {
  EXPECT_EQ(
      default_interface("wlan0\t00000000\t01\t3\t0\t0\t600\t00000000\nens4\t00000000\t01\t3\t0\t0\t100\t00000000\n"
                        "docker0\t000011AC\t00\t1\t0\t0\t0\t0000FFFF\n"),
      "ens4");
}

TEST(Images, ThoseBuiltInContainerdsStoreCameFromNoRegistry) {
  const EngineFacts engine = negotiate(Json::parse(R"({"ApiVersion": "1.53", "MinAPIVersion": "1.44"})"));
  Json image = Json::parse(R"({"Id": "sha256:1a", "RepoDigests": ["ci@sha256:1a"], "Identity": {"Build": [{}]}})");
  EXPECT_FALSE(came_from_registry(image, engine));
  image["Identity"]["Pull"] = Json::parse(R"([{"Repository": "ci"}])");
  EXPECT_TRUE(came_from_registry(image, engine));
  EXPECT_TRUE(came_from_registry(Json::parse(R"({"Id": "sha256:2b", "RepoDigests": ["ci@sha256:1a"]})"), engine));
}

TEST(Images, TheErrorSaysWhyOneThatIsHereIsNotUsed) {
  const EngineFacts engine = negotiate(Json::parse(R"({"ApiVersion": "1.45", "MinAPIVersion": "1.24"})"));
  const Json made_or_pulled = Json::parse(R"({"Id": "sha256:1a", "RepoDigests": ["ci@sha256:1a"]})");
  EXPECT_TRUE(came_from_registry(made_or_pulled, engine));
  EXPECT_TRUE(contains(why_unused("ci", made_or_pulled, engine, "Log in."), R"(docker.pull = "missing")"));
  const Json pulled = Json::parse(R"({"Id": "sha256:2b", "RepoDigests": ["ci@sha256:1a"]})");
  EXPECT_EQ(why_unused("ci", pulled, engine, "Log in."),
            "Log in. The copy on this machine is not used, since it came from a registry.");
}

}  // namespace
}  // namespace harrier::container
