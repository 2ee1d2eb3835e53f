// Preloaded, it puts a process's clocks ahead by what the file in FAKE_CLOCK says, which a test changes as it goes.
// libfaketime cannot do this: it does not wake a timer that the clock has jumped past.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

constexpr std::int64_t nanoseconds_in_second = 1'000'000'000;
/// The event loop then looks at the clock again.
constexpr long longest_timer_nanoseconds = 10'000'000;

/// In nanoseconds.
struct Offsets {
  std::int64_t every_clock;
  std::int64_t wall_clock;
};

const volatile Offsets* offsets = nullptr;

[[gnu::constructor]] void map_offsets() {
  const char* name = std::getenv("FAKE_CLOCK");
  const int file = name == nullptr ? -1 : ::open(name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  void* memory = ::mmap(nullptr, sizeof(Offsets), PROT_READ, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) offsets = static_cast<Offsets*>(memory);
  ::close(file);
}

}  // namespace

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (::syscall(SYS_clock_gettime, clock, now) != 0) return -1;
  if (offsets == nullptr || clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
    return 0;
  std::int64_t total = now->tv_sec * nanoseconds_in_second + now->tv_nsec + offsets->every_clock;
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) total += offsets->wall_clock;
  *now = {total / nanoseconds_in_second, total % nanoseconds_in_second};
  return 0;
}

int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* now) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  if (now != nullptr) *now = exact.tv_sec;
  return exact.tv_sec;
}

int timerfd_settime(int timer, int flags, const itimerspec* wanted, itimerspec* earlier) noexcept {
  itimerspec cut = *wanted;
  if (flags == 0 && (cut.it_value.tv_sec > 0 || cut.it_value.tv_nsec > longest_timer_nanoseconds))
    cut.it_value = {0, longest_timer_nanoseconds};
  return static_cast<int>(::syscall(SYS_timerfd_settime, timer, flags, &cut, earlier));
}
