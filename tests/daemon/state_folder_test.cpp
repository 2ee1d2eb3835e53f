#include "base/text/json.hpp"
#include "daemon/runners/runner_admin.hpp"
#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;

TEST(RunnerNames, StayDistinctThoughThePoolsIsLong) {
  const std::vector<WantedRunner> runners = runners_of({.name = std::string(64, 'p'), .runners = 2});
  EXPECT_EQ(config::fault_in_name(runners[0].request.name), std::nullopt);
  EXPECT_NE(runners[0].request.name, runners[1].request.name);
}

TEST(StateFolder, NoNameLeavesItOrMeetsAnother) {
  const StateFolder state("/state");
  EXPECT_EQ(state.work_folder("Node-1"), "/state/work/node-1");
  EXPECT_EQ(state.work_folder("..").parent_path(), "/state/work");
  EXPECT_NE(state.work_folder("..").filename(), "..");
  EXPECT_NE(state.runner("a b").path(), state.runner("a_b").path());
}

// Every later release must open these.
TEST(StateFolder, OpensVersion1Files) {
  const testing::ScratchFolder scratch;
  const RsaKey key = RsaKey::generate();
  Json registration = Json::parse(R"({"version": 1, "github_url": "https://github.com/acme", "id": 21, "name": "one",
    "group_id": 3, "labels": ["gpu"], "ephemeral": true, "admin_flow": true, "pipelines_url": "p", "broker_url": "b",
    "client_id": "c", "authorization_url": "a", "token_url": "t", "migrated_authorization_url": "m",
    "algorithm": "RS256", "pool": "gpus", "ca_pem": "ca", "runner_version": "2.337.0"})");
  registration["private_key"] = key.private_pem();
  const fs::path file = scratch.write("runners/one/registration.json", registration.dump());
  scratch.write("runners/one/session.json", R"({"version": 1, "id": "s", "key": "a2V5"})");
  const Json job =
      Json::parse(R"({"version": 1, "plan_id": "p", "job_id": "j", "billing_owner_id": "b", "run_service_url": "r",
    "token": "t", "display_name": "d", "repository": "a/b", "started_at": "2026-01-02T03:04:05.678Z", "worker_pid": 9})");
  scratch.write("runners/one/job.json", job.dump());

  const RunnerFolder folder = StateFolder(scratch.path()).runners().at(0);
  EXPECT_EQ(folder.load_session().value().key, "key");
  EXPECT_THAT(folder.load_runner().value().registration.labels, ElementsAre("gpu"));
  folder.save_runner(folder.load_runner().value());
  folder.save_job(folder.load_job().value());
  registration.update({{"group", ""}, {"devices", 0}, {"imported", false}, {"migrated_address", nullptr}});
  EXPECT_EQ(Json::parse(read_file(file)), registration);
  Json written = job;
  written.update({{"log_copy", ""}, {"results_url", ""}, {"answers_pings", false}});
  EXPECT_EQ(Json::parse(read_file(folder.job_record_file())), written);

  // As bb6a4ec's `harrier import` left it.
  registration["imported"] = true;
  write_file(file, registration.dump());
  StoredRunner imported = folder.load_runner().value();
  EXPECT_EQ(imported.old_setup, std::nullopt);
  imported.old_setup = {"/old", "ci", "builders", {"video"}, "/disk/work", "/opt/tools"};
  folder.save_runner(imported);
  EXPECT_EQ(folder.load_runner().value().old_setup, imported.old_setup);

  write_file(file, R"({"version": 99})");
  EXPECT_THAT(error_of([&] { folder.load_runner(); }), HasSubstr("written by a newer Harrier"));
}

TEST(StateFolder, OpensVersion1FilesOfOnDemandPools) {
  const testing::ScratchFolder scratch;
  scratch.write("on-demand/a-1-f/runner.json",
                R"({"version": 1, "name": "a-1-f", "slot": "a-1", "pool": "a", "id": 4, "slurm_job": "7"})");
  scratch.write("on-demand/a-1-f/job.json", R"({"version": 1, "legacy": {"scope": "s", "plan_type": "t", "version": 12,
    "timeline_id": "l", "request_id": 5, "job_name": "j", "environment": "e"}})");
  scratch.write("on-demand/damaged/runner.json", R"({"version": 1, "id": "four"})");
  scratch.write("scale-sets/a/scale-set.json", R"({"version": 1, "pool": "a", "url": "u", "id": 3, "session": "s"})");

  const StateFolder state(scratch.path());
  EXPECT_THAT(state.jit_records(), ElementsAre(::testing::FieldsAre("a-1-f", "a-1", "a", 4, "7")));
  EXPECT_THAT(state.scale_sets(), ElementsAre(::testing::FieldsAre("a", "u", 3, "s")));
  EXPECT_THAT(state.jit_runner("a-1-f").load_job().value().ticket.legacy,
              ::testing::FieldsAre("s", "t", 12, "l", 5, "j", "e", false));
}

}  // namespace
}  // namespace harrier::daemon
