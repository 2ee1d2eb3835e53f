#include "worker/steps/background_steps.hpp"

#include <algorithm>

namespace harrier::worker {
namespace {

using workflow::Step;

constexpr std::int64_t usual_places = 10;

}  // namespace

bool covers(const Step& control, const Step& background) {
  const auto names_it = [&](const std::string& id) { return iequals(id, background.context_name); };
  return control.kind == Step::Kind::wait_all || std::ranges::any_of(control.targets, names_it);
}

BackgroundSteps::BackgroundSteps(const protocol::JobMessage& message, StepRunner* runner, JobSignals* signals,
                                 TaskGroup* tasks)
    : runner_(*runner),
      signals_(*signals),
      tasks_(*tasks),
      free_places_(parse_integer(message.variable("system.runner.maxbackgroundsteps")).value_or(0)) {
  if (free_places_ <= 0) free_places_ = usual_places;
}

void BackgroundSteps::start(std::unique_ptr<StepRun> run) {
  // A cancellation stops a background step whatever its condition says.
  run->saw_cancellation = false;
  Entry& entry = entries_.emplace_back();
  entry.run = std::move(run);
  tasks_.spawn(run_entry(&entry));
}

Task<> BackgroundSteps::run_entry(Entry* entry) {
  StepRun& run = *entry->run;
  const auto is_withdrawn = [&] { return run.stop_requested || signals_.cancelled; };
  while (free_places_ == 0 && !is_withdrawn()) co_await signals_.changed.wait();
  if (is_withdrawn()) {
    run.outcome = run.conclusion = Conclusion::canceled;
  } else {
    --free_places_;
    run.log.start();
    co_await runner_.run_step(&run);
    ++free_places_;
    signals_.changed.notify_all();
  }
  run.log.complete(run.conclusion);
  entry->done.set();
}

std::vector<BackgroundSteps::Entry*> BackgroundSteps::targets_of(const Step& step) {
  std::vector<Entry*> targets;
  for (Entry& entry : entries_) {
    const bool is_past = step.kind == Step::Kind::wait_all && entry.collected;
    if (!is_past && covers(step, entry.run->node->step)) targets.push_back(&entry);
  }
  return targets;
}

Task<Conclusion> BackgroundSteps::collect(std::vector<Entry*> entries) {
  for (Entry* entry : entries) co_await entry->done.wait();
  Conclusion worst = Conclusion::succeeded;
  for (Entry* entry : entries) {
    entry->collected = true;
    runner_.publish(*entry->run);
    if (!entry->cancelled_on_purpose || entry->run->conclusion != Conclusion::canceled)
      worst = worse_of(worst, entry->run->conclusion);
  }
  co_return worst;
}

Task<Conclusion> BackgroundSteps::control(const Step* step, StepLog* log) {
  const bool cancelling = step->kind == Step::Kind::cancel;
  const std::vector<Entry*> targets = targets_of(*step);
  std::vector<std::string> names;
  for (Entry* entry : targets) {
    names.push_back(entry->run->log.report().name);
    if (cancelling) entry->cancelled_on_purpose = entry->run->stop_requested = true;
  }
  signals_.changed.notify_all();
  log->write(fmt::format("{} background step(s): {}", cancelling ? "Cancelling" : "Waiting for",
                         names.empty() ? "(none)" : join(names, ", ")));
  const Conclusion worst = co_await collect(targets);
  for (const Entry* entry : targets)
    log->write(fmt::format("  {}: {}", entry->run->log.report().name, status_name(entry->run->conclusion)));
  co_return cancelling ? Conclusion::succeeded : worst;
}

Task<Conclusion> BackgroundSteps::finish() {
  std::vector<Entry*> all;
  for (Entry& entry : entries_) all.push_back(&entry);
  return collect(std::move(all));
}

}  // namespace harrier::worker
