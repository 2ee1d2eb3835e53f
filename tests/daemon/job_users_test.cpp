#include "daemon/jobs/job_users.hpp"

#include <dlfcn.h>
#include <pwd.h>

#include <atomic>
#include <thread>

#include "tests/support/harness.hpp"

namespace {

std::atomic<std::thread::id> thread_of_last_look_up;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones.
extern "C" int getpwnam_r(const char* name, passwd* entry, char* buffer, std::size_t size, passwd** found) {
  thread_of_last_look_up = std::this_thread::get_id();
  return reinterpret_cast<decltype(&getpwnam_r)>(::dlsym(RTLD_NEXT, "getpwnam_r"))(name, entry, buffer, size, found);
}

namespace harrier::daemon {
namespace {

TEST(JobUsers, AreLookedUpOffTheLoopSinceADirectoryServiceCanHang) {
  EXPECT_EQ(testing::run_task(look_up_user("root")).value_or(User()).name, "root");
  EXPECT_NE(thread_of_last_look_up.load(), std::thread::id());
  EXPECT_NE(thread_of_last_look_up.load(), std::this_thread::get_id());
}

}  // namespace
}  // namespace harrier::daemon
