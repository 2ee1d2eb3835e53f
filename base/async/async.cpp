#include "base/async/async.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <list>
#include <thread>

#include "base/log.hpp"
#include "base/os/host.hpp"

namespace harrier {
namespace asio = boost::asio;
namespace {

thread_local asio::io_context* running_context = nullptr;

Task<> start_later(Task<> task) {
  co_await yield_now();
  co_await std::move(task);
}

Task<> log_failure(std::string name, Task<> task) {
  try {
    co_await std::move(task);
  } catch (const std::exception& failure) {
    if (!is_cancellation(std::current_exception())) log_error("{}: {}", name, failure.what());
  }
}

Task<> cancel_group_after(Task<> task, TaskGroup* group) {
  co_await std::move(task);
  group->cancel();
}

Task<> run_for_race(Task<> task, bool is_first, std::optional<bool>* first_won, TaskGroup* group) {
  co_await std::move(task);
  if (!first_won->has_value()) *first_won = is_first;
  group->cancel();
}

Task<> keep_exit_code(Task<int> root, int* code) {
  *code = co_await std::move(root);
}

Task<> set_event(Event* event) {
  event->set();
  co_return;
}

Task<> join_within(TaskGroup* group, Event* done, Duration limit) {
  co_await done->wait_for(limit);
  group->cancel();
  co_await group->join();
}

Task<> wait_then_stop(Event* done, std::jthread* thread) {
  thread->request_stop();
  co_await done->wait();
}

}  // namespace

int run_loop(Task<int> root) {
  asio::io_context context(1);
  std::exception_ptr failure;
  int code = 0;
  asio::co_spawn(context, keep_exit_code(std::move(root), &code),
                 [&](std::exception_ptr thrown) { failure = std::move(thrown); });
  asio::io_context* const outer = std::exchange(running_context, &context);
  context.run();
  running_context = outer;
  if (failure) std::rethrow_exception(failure);
  return code;
}

void throw_cancelled() {
  throw boost::system::system_error(asio::error::operation_aborted);
}

bool is_cancellation(const std::exception_ptr& failure) {
  if (!failure) return false;
  try {
    std::rethrow_exception(failure);
  } catch (const boost::system::system_error& error) {
    return error.code() == asio::error::operation_aborted;
  } catch (...) {
    return false;
  }
}

Task<> sleep_for(Duration duration) {
  Notifier never;
  co_await never.wait_for(duration);
}

Task<> yield_now() {
  const Loop loop = co_await current_loop;
  co_await asio::post(loop, asio::use_awaitable);
}

void let_others_run() {
  // Not poll(), which a step that prints without a pause would never let return.
  constexpr int most_turns = 200;
  for (int turn = 0; running_context != nullptr && turn < most_turns && running_context->poll_one() != 0;) ++turn;
}

struct Notifier::Waiters {
  struct Waiter {
    asio::steady_timer timer;
    bool notified = false;
  };
  std::list<Waiter> list;
};

Notifier::Notifier() : waiters_(std::make_shared<Waiters>()) {}

void Notifier::notify_all() {
  for (Waiters::Waiter& waiter : waiters_->list) {
    waiter.notified = true;
    waiter.timer.cancel();
  }
}

Task<bool> Notifier::wait_in(std::shared_ptr<Waiters> waiters, std::optional<Duration> limit) {
  const Loop loop = co_await current_loop;
  const auto waiter = waiters->list.insert(waiters->list.end(), Waiters::Waiter{asio::steady_timer(loop)});
  waiter->timer.expires_at(limit ? SteadyClock::now() + *limit : SteadyClock::time_point::max());
  boost::system::error_code ignored;
  co_await waiter->timer.async_wait(asio::redirect_error(asio::use_awaitable, ignored));
  const bool notified = waiter->notified;
  waiters->list.erase(waiter);
  const asio::cancellation_state state = co_await asio::this_coro::cancellation_state;
  if (state.cancelled() != asio::cancellation_type::none) throw_cancelled();
  co_return notified;
}

Task<> Notifier::wait() {
  Task<bool> waiting = wait_in(waiters_, std::nullopt);
  co_await std::move(waiting);
}

Task<bool> Notifier::wait_for(Duration limit) {
  return wait_in(waiters_, limit);
}

void Event::set() {
  set_ = true;
  changed_.notify_all();
}

Task<> Event::wait() {
  while (!set_) co_await changed_.wait();
}

Task<bool> Event::wait_for(Duration limit) {
  if (!set_) co_await changed_.wait_for(limit);
  co_return set_;
}

void Mutex::Release::operator()(Mutex* mutex) const {
  mutex->held_ = false;
  mutex->released_.notify_all();
}

Task<Mutex::Turn> Mutex::lock() {
  while (held_) co_await released_.wait();
  held_ = true;
  co_return Turn(this);
}

struct TaskGroup::State {
  Loop loop;
  std::list<std::shared_ptr<asio::cancellation_signal>> running;
  std::exception_ptr failure;
  Notifier emptied;

  void cancel() const {
    for (const auto& signal : std::vector(running.begin(), running.end())) {
      signal->emit(asio::cancellation_type::terminal);
    }
  }

  Task<> wait_until_empty() {
    while (!running.empty()) co_await emptied.wait();
  }

  Task<> cancel_until_empty() {
    // A task may spawn another while it winds down.
    while (!running.empty()) {
      cancel();
      co_await emptied.wait_for(std::chrono::seconds(1));
    }
  }
};

TaskGroup::TaskGroup(Loop loop) : state_(std::make_shared<State>()) {
  state_->loop = std::move(loop);
}

TaskGroup::~TaskGroup() {
  cancel();
}

void TaskGroup::spawn(Task<> task) {
  const auto signal = std::make_shared<asio::cancellation_signal>();
  const auto entry = state_->running.insert(state_->running.end(), signal);
  auto on_end = [state = state_, entry, signal](const std::exception_ptr& failure) {
    state->running.erase(entry);
    // The signal must outlive the frame that is calling this handler.
    asio::post(state->loop, [signal] {});
    if (failure && !state->failure && !is_cancellation(failure)) {
      state->failure = failure;
      state->cancel();
    }
    if (state->running.empty()) state->emptied.notify_all();
  };
  asio::co_spawn(state_->loop, start_later(std::move(task)),
                 asio::bind_cancellation_slot(signal->slot(), std::move(on_end)));
}

void TaskGroup::spawn_isolated(std::string name, Task<> task) {
  spawn(log_failure(std::move(name), std::move(task)));
}

void TaskGroup::cancel() {
  state_->cancel();
}

std::size_t TaskGroup::size() const {
  return state_->running.size();
}

Task<> TaskGroup::join() {
  const std::shared_ptr<State> state = state_;
  Task<> joining = finally(state->wait_until_empty(), state->cancel_until_empty());
  co_await std::move(joining);
  if (state->failure) std::rethrow_exception(std::exchange(state->failure, nullptr));
}

Task<> TaskGroup::run(Task<> body) {
  spawn(cancel_group_after(std::move(body), this));
  co_await join();
}

Task<bool> race(Task<> first, Task<> second) {
  const Loop loop = co_await current_loop;
  TaskGroup group(loop);
  std::optional<bool> first_won;
  group.spawn(run_for_race(std::move(first), true, &first_won, &group));
  group.spawn(run_for_race(std::move(second), false, &first_won, &group));
  co_await group.join();
  co_return first_won.value_or(false);
}

Task<bool> with_timeout(Task<> task, Duration limit) {
  return race(std::move(task), sleep_for(limit));
}

Task<> finally(Task<> body, Task<> cleanup) {
  std::exception_ptr failure;
  try {
    co_await std::move(body);
  } catch (...) {
    failure = std::current_exception();
  }
  const Loop loop = co_await current_loop;
  co_await asio::this_coro::throw_if_cancelled(false);
  try {
    auto shielded = asio::bind_cancellation_slot(asio::cancellation_slot(), asio::use_awaitable);
    Task<> cleaning = asio::co_spawn(loop, std::move(cleanup), shielded);
    co_await std::move(cleaning);
  } catch (...) {
    if (!failure) failure = std::current_exception();
  }
  co_await asio::this_coro::throw_if_cancelled(true);
  if (failure) std::rethrow_exception(failure);
}

Task<> with_grace(Task<> task, Duration grace) {
  const Loop loop = co_await current_loop;
  TaskGroup group(loop);
  Event done;
  group.spawn(finally(std::move(task), set_event(&done)));
  Task<> waiting = finally(done.wait(), join_within(&group, &done, grace));
  co_await std::move(waiting);
}

Task<> run_blocking(std::function<void(std::stop_token)> work) {
  const Loop loop = co_await current_loop;
  const auto done = std::make_shared<Event>();
  std::exception_ptr failure;
  std::stop_token stop;
  const std::function<void()> with_rights = as_this_thread([&work, &stop] { work(stop); });
  std::jthread thread([&with_rights, &stop, &failure, done, loop](std::stop_token own) {
    try {
      stop = std::move(own);
      with_rights();
    } catch (...) {
      failure = std::current_exception();
    }
    asio::post(loop, [done] { done->set(); });
  });
  Task<> waiting = finally(done->wait(), wait_then_stop(done.get(), &thread));
  co_await std::move(waiting);
  thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace harrier
