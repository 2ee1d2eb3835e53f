#include "worker/actions/action_store.hpp"

#include "supervisor/stored_archives.hpp"
#include "tests/support/harness.hpp"
#include "tests/worker/fake_action_server.hpp"

namespace harrier::worker {
namespace {

class StoredActions : public ::testing::Test {
 protected:
  /// What a job of `server` gets, while that server has `content`.
  std::string install(const std::string& server, const std::string& content) {
    FakeActionServer http;
    http.repositories["acme/leaf"]["file"] = content;
    const protocol::JobMessage message = FakeActionServer::job_message();
    const protocol::LaunchClient launch({.http = &http}, &message);
    supervisor::StoredArchives archives(scratch_.path() / "store", scratch_.path() / "operators");
    const ActionStore store(&launch, &archives, server, scratch_.path() / "operators", false);
    testing::run_task(store.install({.resolved_name = "acme/leaf",
                                     .commit = FakeActionServer::commit,
                                     .archive_url = "https://archives.invalid/acme/leaf"},
                                    scratch_.path() / "job"));
    return read_file(scratch_.path() / "job/file");
  }

  testing::ScratchFolder scratch_;
};

TEST_F(StoredActions, TwoServersShareNoEntry) {
  EXPECT_EQ(install("one:443", "first"), "first");
  EXPECT_EQ(install("two:443", "second"), "second");
  EXPECT_EQ(install("one:443", "never downloaded"), "first");
}

TEST_F(StoredActions, LieOneFolderDeepWhereTheDaemonTrims) {
  install("../odd/server", "");
  const std::vector<fs::path> folders = list_folder(scratch_.path() / "store");
  ASSERT_EQ(folders.size(), 1);
  EXPECT_TRUE(is_file(folders[0] / fmt::format("{}.tar.gz", FakeActionServer::commit)));
}

TEST_F(StoredActions, TheOperatorsKeepTheOfficialLayout) {
  scratch_.write(fmt::format("operators/acme_leaf/{}.tar.gz", FakeActionServer::commit),
                 FakeActionServer::archive_of({{"file", "the operator's"}}));
  EXPECT_EQ(install("one:443", "never downloaded"), "the operator's");
}

TEST(ActionServer, IsAHostAndPortButForTheEmbeddedHub) {
  const protocol::JobTicket ticket{.run_service_url = "https://run.example/a"};
  EXPECT_EQ(action_server_of({.github_url = "https://GitHub.com/acme/app"}, ticket), "github.com:443");
  EXPECT_EQ(action_server_of({.github_url = "https://127.0.0.1:8470/acme"}, ticket), "127.0.0.1:8470");
  EXPECT_EQ(action_server_of({}, ticket), "run.example:443");
  EXPECT_EQ(action_server_of({.github_url = "https://127.0.0.1:8470/acme", .ends_with_daemon = true}, ticket),
            "embedded");
}

}  // namespace
}  // namespace harrier::worker
