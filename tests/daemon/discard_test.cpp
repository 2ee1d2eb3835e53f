#include "daemon/state/discard.hpp"

#include <fmt/format.h>

#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

TEST(Discard, StopsWhenAskedAndOtherwiseRemovesAllButWhatLinksLeadTo) {
  const testing::ScratchFolder scratch;
  const fs::path kept = scratch.write("other/kept", "");
  fs::path deep = "doomed";
  for (int level = 0; level < 100; ++level) deep /= "d";
  const fs::path file = scratch.write(deep / "file", "");
  fs::create_directory_symlink(kept.parent_path(), scratch.path() / "doomed/link");

  const std::stop_source stop;
  stop.request_stop();
  remove_tree_until_stopped(scratch.path() / "doomed", stop.get_token());
  EXPECT_TRUE(is_file(file));

  remove_tree_until_stopped(scratch.path() / "doomed", {});
  EXPECT_THAT(list_folder(scratch.path()), ::testing::ElementsAre(kept.parent_path()));
  EXPECT_TRUE(is_file(kept));
}

TEST(Discard, LeavesNoFolderHalfRemovedInItsPlace) {
  const testing::ScratchFolder scratch;
  constexpr std::size_t count = 3000;
  for (std::size_t number = 0; number < count; ++number) scratch.write(fmt::format("cache/{}", number), "");
  // By this name it cannot be renamed, as on a full disk.
  testing::run_task(with_timeout(discard_folder(scratch.path() / "cache/."), Duration(2)));
  EXPECT_THAT(list_folder(scratch.path() / "cache").size(), ::testing::AnyOf(0, count));
}

}  // namespace
}  // namespace harrier::daemon
