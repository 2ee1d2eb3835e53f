#include "worker/log/log_spool.hpp"

#include <sys/stat.h>

#include "tests/support/harness.hpp"

namespace harrier::worker {
namespace {

TEST(LogSpool, GivesBackWhatEveryLogHasTakenAndNothingElse) {
  const Fd file = open_memory_file({});
  LogSpool spool(file.duplicate());
  LogSpool::Backlog job;
  LogSpool::Backlog slow_step;
  for (int number = 0; number < 400; ++number) {
    const std::string text(100'003, static_cast<char>('a' + number % 26));
    const std::uint64_t offset = spool.end();
    ASSERT_TRUE(spool.append({text}));
    spool.keep_for(job, offset, text.size());
    if (number == 10) spool.keep_for(slow_step, offset, text.size());
    std::string taken;
    spool.take(job, 1 << 20, taken);
    ASSERT_TRUE(taken == text) << number;
  }
  struct stat status{};
  ASSERT_EQ(::fstat(file.get(), &status), 0);
  EXPECT_LE(status.st_blocks * 512, 6 << 20);
  std::string taken;
  spool.take(slow_step, 1 << 20, taken);
  EXPECT_TRUE(taken == std::string(100'003, 'k'));
}

}  // namespace
}  // namespace harrier::worker
