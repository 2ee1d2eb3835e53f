#include "link/worker_link.hpp"

#include <gtest/gtest.h>

namespace harrier::link {
namespace {

TEST(WorkerLink, Version1LinesKeepTheirMeaning) {
  using Kind = WorkerOrder::Kind;
  EXPECT_EQ(encode_order({Kind::cancel, std::chrono::seconds(5)}), R"({"grace_ms":5000,"order":"cancel","version":1})");
  for (const auto& [kind, name] : std::map<Kind, std::string>{{Kind::start, "start"},
                                                              {Kind::check_lock, "check_lock"},
                                                              {Kind::lock_held, "lock_held"},
                                                              {Kind::lock_lost, "lock_lost"}}) {
    EXPECT_EQ(encode_order({kind}), R"({"grace_ms":0,"order":")" + name + R"(","version":1})");
    EXPECT_EQ(decode_order(R"({"new":1,"order":")" + name + R"("})").value().kind, kind);
  }
  EXPECT_FALSE(decode_order(R"({"order":"from a newer daemon"})"));
  EXPECT_EQ(decode_news(R"({"conclusion":"failed","version":1})").conclusion, "failed");
}

}  // namespace
}  // namespace harrier::link
