#include "cli/run/run_follower.hpp"

#include "base/os/host.hpp"
#include "base/os/terminal.hpp"

namespace harrier::cli {
namespace {

std::optional<Terminal> current_terminal() {
  const std::optional<TerminalSize> size = terminal_size();
  if (!size || environment_variable("TERM") == "dumb") return std::nullopt;
  Terminal terminal{.colour = environment_variable("NO_COLOR").empty()};
  if (size->columns != 0 && size->rows != 0) {
    terminal.columns = size->columns;
    terminal.rows = size->rows;
  }
  return terminal;
}

hub::RunEvent note(std::string text) {
  return {.type = hub::RunEvent::Type::note, .message = std::move(text)};
}

}  // namespace

Task<bool> RunFollower::follow() {
  progress_.set_terminal(current_terminal());
  Task<> following = finally(watch(), print(true));
  co_await std::move(following);
  if (!output_failure_.empty()) throw Error("{}; the run was cancelled", output_failure_);
  co_return conclusion_ == "success";
}

Task<> RunFollower::watch() {
  const Loop loop = co_await current_loop;
  TaskGroup tasks(loop);
  tasks.spawn(obey_signals());
  if (current_terminal()) tasks.spawn(keep_clock_running());
  Task<> showing = show_events();
  co_await tasks.run(std::move(showing));
}

Task<> RunFollower::show_events() {
  bool has_cancelled = false;
  while (conclusion_.empty()) {
    const std::vector<hub::RunEvent> events = co_await client_.next_events();
    if (observe_) observe_(events);
    for (const hub::RunEvent& event : events) {
      progress_.add(event);
      if (event.type == hub::RunEvent::Type::run_finished) conclusion_ = event.conclusion;
    }
    co_await print(false);
    if (!output_failure_.empty() && !std::exchange(has_cancelled, true)) co_await client_.cancel(true);
  }
}

Task<> RunFollower::obey_signals() {
  for (const bool force : {false, true}) {
    co_await signals_.wait();
    progress_.add(note(force ? "Cancelling every job; interrupt again to stop waiting for them"
                             : "Cancelling the run; interrupt again to also cancel jobs with `if: always()`"));
    // A hub that does not answer must not keep the next signal waiting.
    Task<bool> cancelling = with_timeout(client_.cancel(force), std::chrono::seconds(10));
    const bool in_time = co_await std::move(cancelling);
    if (!in_time) throw Error("the hub does not answer, so the run may still be going");
    co_await print(false);
  }
  co_await signals_.wait();
  throw Error("stopped waiting for the cancelled run");
}

Task<> RunFollower::keep_clock_running() {
  while (true) {
    co_await sleep_for(std::chrono::milliseconds(500));
    progress_.set_terminal(current_terminal());
    co_await print(false);
  }
}

Task<> RunFollower::print(bool is_last) {
  while (is_printing_) co_await printed_.wait();
  const auto now = std::chrono::duration_cast<Duration>(WallClock::now().time_since_epoch());
  const std::string text = is_last ? progress_.take_last_output() : progress_.take_output(now.count());
  if (text.empty() || !output_failure_.empty()) co_return;
  is_printing_ = true;
  std::exception_ptr cancellation;
  try {
    // A pager that stops reading must not stop the hub and the runners, which share this thread.
    Task<> writing = run_blocking([&text](const std::stop_token&) { write_all(standard_output, text); });
    co_await std::move(writing);
  } catch (const Error& failure) {
    output_failure_ = fmt::format("standard output: {}", failure.what());
  } catch (...) {
    cancellation = std::current_exception();
  }
  is_printing_ = false;
  printed_.notify_all();
  if (cancellation) std::rethrow_exception(cancellation);
}

}  // namespace harrier::cli
