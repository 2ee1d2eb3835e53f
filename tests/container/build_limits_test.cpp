#include "container/requests/build_limits.hpp"

#include <gtest/gtest.h>

#include "base/text/json.hpp"
#include "container/proxy/buildkit_calls.hpp"

namespace harrier::container {
namespace {

using namespace std::string_literals;

TEST(BuildLimits, LowerWhatABuildAsksFor) {
  EXPECT_TRUE(BuildLimits().parameters("/build?memory=0").empty());
  const BuildLimits limits{.memory = 1000, .cpus = 1.5};
  EXPECT_EQ(encode_query(limits.parameters()), "memory=1000&memswap=1000&cpuquota=150000");
  EXPECT_EQ(encode_query(limits.parameters("/build?memory=500&memswap=-1&cpuperiod=2000&cpuquota=9000")),
            "memswap=1000&cpuquota=3000");
}

TEST(BuildLimits, NameTheCgroupAsTheEngineTakesIt) {
  const auto query = [](const char* cgroup, const char* info, bool is_podman = false) {
    BuildLimits limits{.cgroup = cgroup};
    limits.learn_engine(Json::parse(info), is_podman);
    return encode_query(limits.parameters());
  };
  EXPECT_EQ(query("/a.slice", R"({"CgroupDriver": "systemd"})"), "cgroupparent=a.slice");
  EXPECT_EQ(query("/a.slice", R"({"CgroupDriver": "cgroupfs"})"), "cgroupparent=%2Fa.slice");
  EXPECT_EQ(query("/a", R"({"CgroupDriver": "systemd"})"), "");
  EXPECT_EQ(query("/a", R"({"SecurityOptions": ["name=rootless"]})"), "");
  EXPECT_EQ(query("/a", "{}", true), "");
}

std::string http2_frame(char type, char flags, const std::string& content) {
  return "\0\0"s + static_cast<char>(content.size()) + type + flags + "\0\0\0\1"s + content;
}

std::string grpc_head(std::size_t size) {
  return "\0\0\0\0"s + static_cast<char>(size);
}

std::string opened_call() {
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_frame(1, 4, "headers");
}

TEST(BuildKitCalls, GiveABuildItsParentHoweverTheBytesAreCut) {
  const std::string solve = "\022\015dockerfile.v0";
  const std::string option = "\032\023\012\015cgroup-parent\022\002/a";
  const std::string sent = opened_call() + http2_frame(0, 1, grpc_head(solve.size()) + solve);
  for (std::size_t cut = 0; cut <= sent.size(); ++cut) {
    BuildKitCalls calls("/a");
    std::string passed = calls.pass(sent.substr(0, cut));
    passed += calls.pass(sent.substr(cut));
    EXPECT_EQ(passed, opened_call() + http2_frame(0, 0, grpc_head(solve.size() + option.size()) + solve) +
                          http2_frame(0, 1, option));
  }
}

TEST(BuildKitCalls, PutTheParentFirstInAMessageOfSeveralFrames) {
  const std::string start = "\012\003ref\062\012gateway.v0";
  const std::string option = "\072\023\012\015cgroup-parent\022\002/a";
  EXPECT_EQ(BuildKitCalls("/a").pass(opened_call() + http2_frame(0, 0, grpc_head(90) + start)),
            opened_call() + http2_frame(0, 0, grpc_head(90 + option.size()) + option) + http2_frame(0, 0, start));
}

TEST(BuildKitCalls, LeaveOtherMessagesAlone) {
  const std::string later = http2_frame(0, 1, grpc_head(15) + "\022\015dockerfile.v0");
  for (const std::string& first : {"\012\015dockerfile.v0"s, "\022\177dockerfile.v0"s, "\377\377"s, ""s}) {
    const std::string sent = opened_call() + http2_frame(0, 0, grpc_head(first.size()) + first) + later;
    EXPECT_EQ(BuildKitCalls("/a").pass(sent), sent);
  }
}

}  // namespace
}  // namespace harrier::container
