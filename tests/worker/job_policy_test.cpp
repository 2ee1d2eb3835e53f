#include "worker/job/job_policy.hpp"

#include "base/text/text.hpp"
#include "tests/support/harness.hpp"

namespace harrier::worker {
namespace {

std::string refusal_by(const link::JobPolicy& policy, std::string_view github) {
  return find_refusal(policy, workflow::from_json(github));
}

TEST(JobPolicy, APatternCoversTheWholeNameAndAMissingFieldRefuses) {
  const link::JobPolicy policy{.repositories = {"acme/*", "*/a*a"}, .refs = {"refs/heads/main", "refs/tags/v*"}};
  for (const auto& [repository, ref, is_allowed] : {std::tuple("Acme/x", "refs/heads/main", true),
                                                    {"other/aa", "refs/tags/v1/2", true},
                                                    {"other/a", "refs/heads/main", false},
                                                    {"acme-evil/x", "refs/heads/main", false},
                                                    {"not-acme/x", "refs/heads/main", false},
                                                    {"acme/x", "refs/heads/Main", false},
                                                    {"acme/x", "refs/heads/main2", false},
                                                    {"acme/x", "refs/heads/refs/tags/v1", false}}) {
    const std::string github = fmt::format(R"({{"repository": "{}", "ref": "{}"}})", repository, ref);
    EXPECT_EQ(refusal_by(policy, github).empty(), is_allowed) << github;
  }
  EXPECT_THAT(refusal_by({.refs = {"*"}}, "{}"), ::testing::HasSubstr("does not name its ref"));
  EXPECT_THAT(refusal_by({.events = {"*"}}, R"({"event_name": 1})"), ::testing::HasSubstr("does not name its event"));
  EXPECT_EQ(refusal_by({}, "null"), "");
}

TEST(JobPolicy, CodeFromAForkIsKnownByItsRepositorysName) {
  const auto refusal_of = [](std::string_view event, std::string_view payload) {
    return refusal_by({.forks = false},
                      fmt::format(R"({{"repository": "a/b", "event_name": "{}", "event": {}}})", event, payload));
  };
  const std::string own = R"({"pull_request": {"head": {"repo": {"full_name": "A/b", "fork": true}}}})";
  for (const char* event :
       {"pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment"}) {
    EXPECT_EQ(refusal_of(event, own), "");
    EXPECT_THAT(refusal_of(event, replace_all(own, "A/b", "c/b")), ::testing::HasSubstr("the fork 'c/b'"));
    // As for a fork that has been deleted.
    EXPECT_NE(refusal_of(event, R"({"pull_request": {"head": {"repo": null}}})"), "");
    EXPECT_NE(refusal_of(event, "null"), "");
  }
  EXPECT_EQ(refusal_of("workflow_run", R"({"workflow_run": {"head_repository": {"full_name": "a/b"}}})"), "");
  EXPECT_NE(refusal_of("workflow_run", own), "");
  EXPECT_EQ(refusal_of("push", "{}"), "");
  EXPECT_NE(refusal_of("", "{}"), "");
}

}  // namespace
}  // namespace harrier::worker
