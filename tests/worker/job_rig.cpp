#include "tests/worker/job_rig.hpp"

#include "base/crypto/crypto.hpp"
#include "worker/job/job_runner.hpp"
#include "workflow/workflow.hpp"

namespace harrier::worker {

JobRig::JobRig() {
  assignment.work_folder = scratch.path() / "work";
  make_directories(assignment.work_folder);
  assignment.spool_folder = scratch.path() / "spool";
  assignment.docker.settings.enabled = false;
  assignment.settings.node[24] = scratch.write("bin/node", "");
  fs::permissions(scratch.write("bin/bash", ""), fs::perms::owner_all);
  assignment.environment["PATH"] = scratch.path() / "bin";
}

void JobRig::add_staged_action(const std::string& name, std::string_view more_of_runs) {
  StringMap& files = server.repositories[name];
  files["action.yml"] = fmt::format(
      "inputs: {{label: {{default: usual}}, old: {{deprecationMessage: use label}}}}\n"
      "runs: {{using: node24, pre: pre.js, main: main.js, post: post.js, {}}}",
      more_of_runs);
  for (const std::string stage : {"pre", "main", "post"}) files[stage + ".js"] = "note " + stage + " $INPUT_LABEL";
}

void JobRig::add_composite(const std::string& name, std::string_view steps, std::string_view settings) {
  server.repositories[name]["action.yml"] = fmt::format("{{runs: {{using: composite, steps: {}}}, {}}}",
                                                        replace_all(steps, "run:", "shell: bash, run:"), settings);
}

std::string JobRig::run(std::string_view steps, std::string_view settings) {
  const std::string text =
      fmt::format("on: push\njobs:\n test:\n  runs-on: any\n  {}\n  steps:\n   {}", settings, steps);
  const workflow::Job written = workflow::parse_workflow(text, "test.yml").jobs.at(0);
  message.steps = written.steps;
  for (workflow::Step& step : message.steps) step.id = make_uuid();
  if (!written.env.is_null()) message.env.push_back(written.env);
  message.outputs = written.outputs;
  message.services = written.services;

  const JobInputs job(&assignment, &supervisor.placement(), &message);
  Masker masker;
  LiveFeed feed(nullptr, "", {});
  Timeline timeline(&results, &feed, &masker, open_memory_file({}));
  const protocol::LaunchClient launch({.http = &server}, &message);
  ActionLoader actions(&job, &masker, &launch,
                       ActionStore(&launch, &supervisor.action_archives(), "server", "", false));
  testing::run_task(run_with_senders(
      run_job(&job, assignment.environment, &supervisor, &actions, &timeline, &masker, &signals, {&server, &warm}),
      &timeline));
  report.steps = timeline.step_reports();
  return std::string(status_name(report.conclusion));
}

Task<> JobRig::run_with_senders(Task<protocol::JobReport> job, Timeline* timeline) {
  const Loop loop = co_await current_loop;
  TaskGroup tasks(loop);
  tasks.spawn(timeline->run());
  for (const auto& event : events_) tasks.spawn(happen(event.first, event.second));
  Task<> running = tasks.run(run_and_upload(std::move(job), timeline));
  co_await std::move(running);
}

Task<> JobRig::run_and_upload(Task<protocol::JobReport> job, Timeline* timeline) {
  const std::optional<protocol::JobReport> ended = co_await with_timeout(std::move(job), worker_fails_after);
  report = ended.value_or(protocol::JobReport{.conclusion = Conclusion::abandoned});
  co_await timeline->finish(std::chrono::minutes(1));
}

Task<> JobRig::happen(Duration time, std::function<void()> event) {
  co_await sleep_for(time);
  event();
}

std::string JobRig::statuses() const {
  std::vector<std::string> names;
  for (const protocol::StepReport& step : report.steps) {
    if (step.action != "setup_job" && step.action != "complete_job") names.emplace_back(status_name(step.conclusion));
  }
  return join(names, " ");
}

std::vector<std::string> JobRig::numbered_names() const {
  std::vector<std::string> names;
  for (const protocol::StepReport& step : report.steps) names.push_back(fmt::format("{} {}", step.number, step.name));
  return names;
}

}  // namespace harrier::worker
