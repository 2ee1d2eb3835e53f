#include "tests/support/simulation.hpp"

#include <gtest/gtest.h>

#include <boost/asio/steady_timer.hpp>

#include "base/error.hpp"

namespace harrier::testing {
namespace {

Task<> note_the_end(Task<> task, Simulation::Run* run) {
  try {
    co_await std::move(task);
  } catch (const Error& error) {
    run->error = error.what();
  } catch (const std::exception& error) {
    if (!is_cancellation(std::current_exception())) ADD_FAILURE() << error.what();
  }
  run->has_ended = true;
}

}  // namespace

Simulation::Run& Simulation::start(Task<> task) {
  Run& run = *runs_.emplace_back(std::make_unique<Run>(loop()));
  run.group.spawn(note_the_end(std::move(task), &run));
  pass({});
  return run;
}

void Simulation::pass(Duration time) {
  bool is_over = false;
  boost::asio::steady_timer timer(context_, time);
  timer.async_wait([&is_over](const boost::system::error_code&) { is_over = true; });
  context_.restart();
  while (!is_over) context_.run_one();
  context_.poll();
}

void Simulation::stop() {
  for (const std::unique_ptr<Run>& run : runs_) run->cancel();
  pass(std::chrono::minutes(1));
  for (const std::unique_ptr<Run>& run : runs_) EXPECT_TRUE(run->has_ended) << "a task outlasts its cancellation";
}

}  // namespace harrier::testing
