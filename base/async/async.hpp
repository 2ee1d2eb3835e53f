#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "base/time.hpp"

// One thread runs all tasks. Cancellation is an exception that is not an Error, and it is sticky: once it has
// arrived every later co_await of that task throws, so clean-up that must wait belongs in finally().
namespace harrier {

template <typename T = void>
using Task = boost::asio::awaitable<T>;
using Loop = boost::asio::any_io_executor;
/// `const Loop loop = co_await current_loop;`
inline constexpr boost::asio::this_coro::executor_t current_loop;

/// Runs an event loop until `root` has ended; returns or throws what it does.
int run_loop(Task<int> root);

[[noreturn]] void throw_cancelled();
bool is_cancellation(const std::exception_ptr& failure);

Task<> sleep_for(Duration duration);
/// Lets the other ready tasks run.
Task<> yield_now();
/// The same, from within long work that cannot be a coroutine. Shared state may change, as after a co_await.
void let_others_run();

/// A condition variable: wakes those that wait now. Test the condition in a loop around wait().
class Notifier {
 public:
  Notifier();
  void notify_all();
  Task<> wait();
  /// False if the time ran out.
  Task<bool> wait_for(Duration limit);

 private:
  struct Waiters;
  static Task<bool> wait_in(std::shared_ptr<Waiters> waiters, std::optional<Duration> limit);
  std::shared_ptr<Waiters> waiters_;
};

/// A flag that is set once and stays set.
class Event {
 public:
  void set();
  bool is_set() const { return set_; }
  Task<> wait();
  /// False if the time ran out.
  Task<bool> wait_for(Duration limit);

 private:
  bool set_ = false;
  Notifier changed_;
};

/// Lets one task at a time through a stretch that waits.
class Mutex {
 public:
  struct Release {
    void operator()(Mutex* mutex) const;
  };
  /// Holds the mutex until it is destroyed.
  using Turn = std::unique_ptr<Mutex, Release>;
  Task<Turn> lock();

 private:
  bool held_ = false;
  Notifier released_;
};

/// Owns tasks that run side by side. Spawn inside run()'s body, or right before run() or join().
class TaskGroup {
 public:
  explicit TaskGroup(Loop loop);
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup();

  /// The task starts on a later turn of the loop. If it fails, the group is cancelled and join() throws the failure.
  void spawn(Task<> task);
  /// As spawn(), but a failure is logged under `name` and touches no other task.
  void spawn_isolated(std::string name, Task<> task);
  /// Cancels the tasks that exist now.
  void cancel();
  std::size_t size() const;

  /// Waits for every task. If the caller is cancelled meanwhile, they are cancelled and still waited for.
  Task<> join();
  /// Runs `body`; however it ends, then cancels and joins the other tasks.
  Task<> run(Task<> body);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Runs both until one ends, even by failing; cancels and joins the other. True if `first` was the one.
Task<bool> race(Task<> first, Task<> second);

/// False if `task` had to be cancelled.
Task<bool> with_timeout(Task<> task, Duration limit);

/// Runs `task` and keeps its value in `*result`, for the combinators that take a Task<>.
template <typename T>
Task<> store_result(Task<T> task, std::optional<T>* result) {
  T value = co_await std::move(task);
  result->emplace(std::move(value));
}

/// Nothing if `task` had to be cancelled.
template <typename T>
Task<std::optional<T>> with_timeout(Task<T> task, Duration limit) {
  std::optional<T> result;
  Task<> storing = store_result(std::move(task), &result);
  co_await with_timeout(std::move(storing), limit);
  co_return result;
}

/// Runs `cleanup` after `body` however that ends, out of cancellation's reach: it needs a deadline of its own.
Task<> finally(Task<> body, Task<> cleanup);

/// Runs `task`, which on cancellation gets `grace` more time before it is cancelled too.
Task<> with_grace(Task<> task, Duration grace);

/// Runs `work` on a thread of its own. Cancellation sets the stop token, and still waits for `work` to return.
Task<> run_blocking(std::function<void(std::stop_token)> work);

}  // namespace harrier
