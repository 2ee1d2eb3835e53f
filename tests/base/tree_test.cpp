#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/disks.hpp"
#include "tests/support/harness.hpp"

namespace harrier {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST(Tree, OfAnyDepthIsMeasuredAndRemoved) {
  const testing::ScratchFolder scratch;
  Fd folder = open_for_reading(scratch.path());
  for (int level = 0; level < 5000; ++level) {
    ASSERT_EQ(::mkdirat(folder.get(), "deep", 0700), 0);
    folder = Fd(::openat(folder.get(), "deep", O_RDONLY));
  }
  write_all(Fd(::openat(folder.get(), "file", O_WRONLY | O_CREAT, 0600)).get(), std::string(30 << 20, 'x'));
  EXPECT_GE(disk_usage(scratch.path(), {}), 30 << 20);
  remove_tree(scratch.path() / "deep");
  EXPECT_THAT(list_folder(scratch.path()), IsEmpty());
}

TEST(Tree, IsEnteredThroughALinkOnlyWhenItsContentIsNamed) {
  const testing::ScratchFolder scratch;
  const fs::path file = scratch.write("disk/closed/file", "");
  const fs::path link = scratch.path() / "link";
  for (const char* spelling : {"link", "link/"}) {
    fs::create_directory_symlink("disk", link);
    remove_tree(scratch.path() / spelling);
    EXPECT_TRUE(is_file(file) && !fs::is_symlink(link)) << spelling;
  }
  fs::create_directory_symlink("disk", link);
  fs::permissions(file.parent_path(), fs::perms::none);
  remove_tree(link / ".");
  EXPECT_TRUE(fs::is_symlink(link) && is_folder(link));
  EXPECT_THAT(list_folder(link), IsEmpty());
}

TEST(Draft, IsRemovedOnlyOnceItsWriterIsGone) {
  const testing::ScratchFolder scratch;
  const fs::path other = scratch.write("other", "");
  const Draft open = create_draft(scratch.path());
  create_draft(scratch.path());
  remove_abandoned_drafts(scratch.path());
  EXPECT_THAT(list_folder(scratch.path()), ElementsAre(open.path, other));
}

}  // namespace
}  // namespace harrier
