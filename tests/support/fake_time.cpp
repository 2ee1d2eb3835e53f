// These take the place of the C library's functions in the test programs, so the code under test needs no seam.
#include "tests/support/fake_time.hpp"

#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

using std::chrono::nanoseconds;

std::atomic<bool> is_faked = false;
nanoseconds jumped_in_test{};
std::atomic<std::int64_t> fake_nanoseconds = 0;
/// The event loop has one timer of the kernel's.
int loop_timer = -1;
harrier::SteadyClock::time_point loop_timer_due;

#ifdef __SANITIZE_THREAD__
/// It starts with the program's second thread, and stays.
constexpr nlink_t sanitizer_threads = 1;
#else
constexpr nlink_t sanitizer_threads = 0;
#endif

bool has_one_thread() {
  struct stat tasks{};
  return ::stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink <= 3 + sanitizer_threads;
}

int wait_for_events(int set, epoll_event* events, int most, int milliseconds) {
  return static_cast<int>(::syscall(SYS_epoll_pwait, set, events, most, milliseconds, nullptr, 0));
}

void jump_to_timer() {
  const nanoseconds step = std::max(nanoseconds(), nanoseconds(loop_timer_due - harrier::SteadyClock::now()));
  fake_nanoseconds += step.count();
  if ((jumped_in_test += step) > std::chrono::years(10)) {
    std::fputs("the test waits for ever\n", stderr);
    std::abort();
  }
  const itimerspec at_once{.it_value = {0, 1}};
  ::syscall(SYS_timerfd_settime, loop_timer, 0, &at_once, nullptr);
}

}  // namespace

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (!is_faked || clock != CLOCK_MONOTONIC) return static_cast<int>(::syscall(SYS_clock_gettime, clock, now));
  // No two readings are the same, so timers of one length keep their order.
  const std::int64_t total = fake_nanoseconds += 1000;
  *now = {total / std::nano::den, total % std::nano::den};
  return 0;
}

int timerfd_settime(int timer, int flags, const itimerspec* wanted, itimerspec* earlier) noexcept {
  loop_timer = timer;
  loop_timer_due = harrier::SteadyClock::now();
  // Asio gives an absolute time only for a timer that is due.
  if (flags == 0)
    loop_timer_due += std::chrono::seconds(wanted->it_value.tv_sec) + nanoseconds(wanted->it_value.tv_nsec);
  return static_cast<int>(::syscall(SYS_timerfd_settime, timer, flags, wanted, earlier));
}

int epoll_wait(int set, epoll_event* events, int most, int milliseconds) {
  while (is_faked && milliseconds != 0) {
    // First, since a thread tells the loop of its end before it is gone.
    const bool is_alone = has_one_thread();
    if (const int ready = wait_for_events(set, events, most, is_alone ? 0 : 1); ready != 0) return ready;
    if (is_alone) {
      jump_to_timer();
      break;
    }
    fake_nanoseconds += nanoseconds(std::chrono::milliseconds(1)).count();
  }
  return wait_for_events(set, events, most, milliseconds);
}

namespace harrier::testing {

FakeTime::FakeTime() {
  fake_nanoseconds = nanoseconds(start_.time_since_epoch()).count();
  is_faked = true;
  jumped_in_test = {};
}

FakeTime::~FakeTime() {
  is_faked = false;
}

}  // namespace harrier::testing
