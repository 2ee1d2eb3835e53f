#include <gmock/gmock.h>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "hub/runs/event_log.hpp"
#include "hub/store/cache_store.hpp"
#include "hub/store/git.hpp"
#include "hub/store/storage.hpp"
#include "tests/support/harness.hpp"

namespace harrier::hub {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class HubStores : public ::testing::Test {
 protected:
  bool save(const CacheStore& store, const std::string& scope, const std::string& key, std::size_t size = 1) {
    write_file(folder.path() / "upload", std::string(size, 'x'));
    return store.save({.repository = "acme/app", .scope = scope, .version = "v", .key = key}, folder.path() / "upload");
  }

  static std::string find(const CacheStore& store, const std::vector<std::string>& keys) {
    const std::optional<CacheEntry> entry = store.find("Acme/App", {"topic", "main"}, "v", keys);
    return entry ? entry->name.scope + ' ' + entry->name.key : "miss";
  }

  testing::ScratchFolder folder;
};

TEST_F(HubStores, CacheMatchesByBranchThenKeyThenPrefix) {
  const CacheStore store(folder.path() / "cache", 1000);
  for (const char* key : {"npm", "npm-1", "npm-2", "pip-1", "apt-1"}) ASSERT_TRUE(save(store, "main", key));
  ASSERT_TRUE(save(store, "topic", "pip-0"));
  ASSERT_TRUE(save(store, "other", "cargo"));
  EXPECT_FALSE(save(store, "main", "npm"));

  EXPECT_EQ(find(store, {"npm"}), "main npm");
  EXPECT_EQ(find(store, {"npm-3", "npm-"}), "main npm-2");
  EXPECT_EQ(find(store, {"apt-", "npm"}), "main apt-1");
  EXPECT_EQ(find(store, {"pip-1", "pip-"}), "topic pip-0");
  EXPECT_EQ(find(store, {"cargo"}), "miss");
  EXPECT_FALSE(store.find("acme/app", {"main"}, "another version", {"npm"}));
  EXPECT_FALSE(store.find("acme/other", {"main"}, "v", {"npm"}));
}

TEST_F(HubStores, CacheEvictsWhatWasUsedLongestAgo) {
  const CacheStore store(folder.path() / "cache", 250);
  save(store, "main", "old", 100);
  save(store, "main", "unused", 100);
  find(store, {"old"});
  save(store, "main", "new", 100);
  EXPECT_EQ(find(store, {"unused"}), "miss");
  EXPECT_EQ(find(store, {"old"}), "main old");
  EXPECT_EQ(find(store, {"new"}), "main new");
}

TEST_F(HubStores, RecordsOfANewerOrDamagedFormatAreRefusedByName) {
  const fs::path file = folder.path() / "record.json";
  EXPECT_TRUE(read_record(file).is_null());
  write_file(file, R"({"version": 2})");
  EXPECT_THAT([&] { read_record(file); }, ThrowsMessage<Error>(HasSubstr("record.json was written by a newer")));
  write_file(file, R"({"vers)");
  EXPECT_THAT([&] { read_record(file); }, ThrowsMessage<Error>(HasSubstr("record.json is damaged")));
}

TEST_F(HubStores, PruningRemovesOnlyOldRunsAndAbandonedScratchFolders) {
  const Storage storage(folder.path());
  const fs::path own_scratch = storage.temporary().path().parent_path();
  const fs::path abandoned = folder.path() / "tmp/abandoned";
  for (const fs::path& path : {storage.run_folder(1), storage.run_folder(2), abandoned}) make_directories(path);
  for (const fs::path& path : {storage.run_folder(1), abandoned, own_scratch}) {
    fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::days(Storage::retention_days + 1));
  }
  storage.prune({});
  EXPECT_FALSE(is_folder(storage.run_folder(1)));
  EXPECT_FALSE(is_folder(abandoned));
  EXPECT_TRUE(is_folder(storage.run_folder(2)));
  EXPECT_TRUE(is_folder(own_scratch));
}

TEST(RunEvents, SurviveBeingSplitAnywhere) {
  const RunEvent queued{.type = RunEvent::Type::job_queued, .job = 2, .name = "a\n\"b\"", .labels = {"gpu", "x"}};
  const RunEvent log{.type = RunEvent::Type::log, .job = 2, .lines = "{\"bytes\": 9}\n\xFF\n"};
  const std::string stream = encode_event(queued) + "{\"type\":\"newer\",\"bytes\":2}\nxy" + encode_event(log);
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    EventDecoder decoder;
    std::vector<RunEvent> events = decoder.feed(stream.substr(0, cut));
    for (RunEvent& event : decoder.feed(stream.substr(cut))) events.push_back(std::move(event));
    ASSERT_EQ(events.size(), 3U) << cut;
    EXPECT_EQ(events[0].name, queued.name);
    EXPECT_EQ(events[0].labels, queued.labels);
    EXPECT_EQ(events[1].type, RunEvent::Type::unknown);
    EXPECT_EQ(events[2].lines, log.lines);
  }
}

TEST(GitNames, CannotBeOptionsPathsOrRevisionExpressions) {
  for (const char* name : {"v4", "release/1.x", "feature+é"}) EXPECT_TRUE(is_ref_name(name)) << name;
  for (const char* name : {"", "--upload-pack=x", "a..b", "HEAD~1", "a:b", "a b", "a\nb", "@{-1}", "*"}) {
    EXPECT_FALSE(is_ref_name(name)) << name;
  }
  for (const char* name : {"actions/checkout", "My-Org/.github"}) EXPECT_TRUE(is_repository_name(name)) << name;
  for (const char* name : {"a", "a/b/c", "../b", "a/..", "a/", "a/b c"}) EXPECT_FALSE(is_repository_name(name)) << name;
}

}  // namespace
}  // namespace harrier::hub
