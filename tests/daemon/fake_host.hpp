#pragma once

#include "daemon/runners/runner.hpp"
#include "tests/daemon/fake_server.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/simulation.hpp"

namespace harrier::daemon {

/// Stands for the workers of one test: a job runs until the test ends it.
struct FakeJobs {
  struct Entry {
    std::string runner;
    /// The grace of each cancellation.
    std::vector<Duration> cancellations;
    int lock_checks = 0;
    Event end;
  };

  std::unique_ptr<JobLauncher> make_launcher(const std::string& runner);
  void end(const std::string& job_id) { started.at(job_id).end.set(); }

  /// By job id. One that has not ended is there for its runner to adopt.
  std::map<std::string, Entry> started;
  /// The reasons that the server was given, by job id.
  StringMap failed;
  /// What each of the launcher's calls throws, if anything.
  std::string adopt_error, prepare_error, start_error;
  bool end_when_cancelled = false;
};

/// A manager whose capacity the test sets.
struct FakeResources final : ResourceManager {
  Task<> run() override { co_return; }
  Capacity capacity_for(const config::Pool&) const override { return capacity; }
  void prepare_job(const JobPlace&, link::Assignment&) const override {}
  Task<> end_job(JobPlace, bool) override { co_return; }

  Capacity capacity;
};

/// What RunnerHost wires together, with no socket, process or real clock.
class FakeHost {
 public:
  FakeHost();
  FakeHost(const FakeHost&) = delete;
  ~FakeHost();

  StoredRunner stored(const std::string& name = "r1") const;
  std::unique_ptr<Runner> make_runner(StoredRunner runner, RunnerOptions options);
  /// Starts a runner, which lasts as long as this object. Its task is then `run`.
  Runner& serve(StoredRunner runner, RunnerOptions options = {});
  void pass(Duration time) { simulation.pass(time); }
  void set_capacity(Capacity capacity);
  void configure(config::Config config);

  testing::Simulation simulation;
  testing::ScratchFolder scratch;
  StateFolder state{scratch.path()};
  Settings settings{{}};
  FakeServer server;
  FakeJobs jobs;
  FakeResources resources;
  Connections connections{&state, &settings, [this](const HttpClientOptions&) { return server.make_client(); }};
  Intake intake{&state, &settings, {&resources}};
  testing::Simulation::Run* run = nullptr;

 private:
  std::vector<std::unique_ptr<Runner>> runners_;
};

}  // namespace harrier::daemon
