#include "daemon/state/file_store.hpp"

#include <fmt/format.h>

#include "tests/support/harness.hpp"

namespace harrier::daemon {
namespace {

TEST(FileStore, LosesItsOldestFilesThatAreNotInUseAndThenHasRoom) {
  const testing::ScratchFolder scratch;
  std::vector<fs::path> files;
  for (int number = 0; number < 30; ++number) {
    files.push_back(scratch.write(fmt::format("{}/{}", number % 3, 99 - number), std::string(8192, 'x')));
    fs::last_write_time(files.back(), fs::file_time_type::clock::now() - std::chrono::hours(100 - number));
  }
  const std::uint64_t size = disk_usage(files[0], {});
  EXPECT_EQ(trim_store(scratch.path(), 30 * size, {}, {}), 30 * size);
  EXPECT_EQ(trim_store(scratch.path(), 20 * size, {files[0]}, {}), 18 * size);
  for (std::size_t at = 0; at < files.size(); ++at) EXPECT_EQ(is_file(files[at]), at == 0 || at > 12) << at;
}

}  // namespace
}  // namespace harrier::daemon
