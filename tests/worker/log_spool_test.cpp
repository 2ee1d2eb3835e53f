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
    ASSERT_TRUE(spool.read(job, 0, 1 << 20) == text) << number;
    spool.drop(job, text.size());
  }
  struct stat status{};
  ASSERT_EQ(::fstat(file.get(), &status), 0);
  EXPECT_LE(status.st_blocks * 512, 6 << 20);
  EXPECT_TRUE(spool.read(slow_step, 0, 1 << 20) == std::string(100'003, 'k'));
}

TEST(LogSpool, ReadsAnyStretchOfALogThatLiesAmongOthersOnDiskAndInMemory) {
  LogSpool spool(open_memory_file({}));
  LogSpool::Backlog log;
  std::string whole;
  for (int number = 0; number < 50; ++number) {
    const std::string text = std::string(20'011, static_cast<char>('a' + number % 26)) + std::to_string(number);
    const std::uint64_t offset = spool.end();
    ASSERT_TRUE(spool.append({text}));
    if (number % 3 == 0) continue;
    spool.keep_for(log, offset, text.size());
    whole += text;
  }
  spool.drop(log, 30'000);
  whole.erase(0, 30'000);
  for (std::size_t begin = 0; begin < whole.size(); begin += 7919)
    ASSERT_TRUE(spool.read(log, begin, 65'537) == whole.substr(begin, 65'537)) << begin;
}

}  // namespace
}  // namespace harrier::worker
