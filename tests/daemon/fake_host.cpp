#include "tests/daemon/fake_host.hpp"

#include <iostream>

namespace harrier::daemon {
namespace {

class FakeJob final : public Job {
 public:
  FakeJob(FakeJobs* jobs, const std::string& id)
      : jobs_(*jobs), entry_(jobs->started[id]), record_{.ticket = {.job_id = id}} {}

  const JobRecord& record() const override { return record_; }
  void cancel(Duration grace) override {
    entry_.cancellations.push_back(grace);
    if (jobs_.end_when_cancelled) entry_.end.set();
  }
  void check_lock() override { ++entry_.lock_checks; }
  Task<> see_out(protocol::Connection, protocol::Session*) override { return entry_.end.wait(); }

 private:
  FakeJobs& jobs_;
  FakeJobs::Entry& entry_;
  JobRecord record_;
};

class FakeLauncher final : public JobLauncher {
 public:
  FakeLauncher(FakeJobs* jobs, std::string runner) : jobs_(*jobs), runner_(std::move(runner)) {}

  std::unique_ptr<Job> adopt() override {
    throw_if_set(jobs_.adopt_error);
    for (const auto& [id, entry] : jobs_.started) {
      if (entry.runner == runner_ && !entry.end.is_set()) return std::make_unique<FakeJob>(&jobs_, id);
    }
    return nullptr;
  }

  Task<> prepare() override {
    co_await sleep_for(FakeServer::distance);
    throw_if_set(jobs_.prepare_error);
  }

  std::unique_ptr<Job> start(const protocol::Connection&, protocol::JobTicket ticket, std::string) override {
    throw_if_set(jobs_.start_error);
    EXPECT_FALSE(jobs_.started.contains(ticket.job_id)) << "a job was started twice";
    EXPECT_EQ(adopt(), nullptr) << "a runner has two jobs";
    jobs_.started[ticket.job_id].runner = runner_;
    return std::make_unique<FakeJob>(&jobs_, ticket.job_id);
  }

  Task<> fail(protocol::Connection, protocol::JobTicket ticket, std::string reason) override {
    co_await sleep_for(FakeServer::distance);
    jobs_.failed[ticket.job_id] = reason;
  }

 private:
  static void throw_if_set(const std::string& error) {
    if (!error.empty()) throw Error("{}", error);
  }

  FakeJobs& jobs_;
  std::string runner_;
};

}  // namespace

std::unique_ptr<JobLauncher> FakeJobs::make_launcher(const std::string& runner) {
  return std::make_unique<FakeLauncher>(this, runner);
}

FakeHost::FakeHost() {
  ::testing::internal::CaptureStderr();
  simulation.start(connections.versions().run());
}

FakeHost::~FakeHost() {
  simulation.stop();
  const std::string log = ::testing::internal::GetCapturedStderr();
  if (::testing::Test::HasFailure()) std::cerr << log;
}

StoredRunner FakeHost::stored(const std::string& name) const {
  static const RsaKey key = RsaKey::generate();
  return {.registration = {.github_url = std::string(FakeServer::url),
                           .id = 1,
                           .name = name,
                           .labels = {"gpu"},
                           .broker_url = "https://broker.test/",
                           .client_id = "client-" + name,
                           .authorization_url = "https://tokens.test/token",
                           .key = key}};
}

std::unique_ptr<Runner> FakeHost::make_runner(StoredRunner runner, RunnerOptions options) {
  std::unique_ptr<JobLauncher> launcher = jobs.make_launcher(runner.registration.name);
  return std::make_unique<Runner>(simulation.loop(), &connections, &intake, std::move(launcher), std::move(runner),
                                  std::move(options));
}

Runner& FakeHost::serve(StoredRunner runner, RunnerOptions options) {
  options.jobs.folder = state.runner(runner.registration.name);
  Runner& made = *runners_.emplace_back(make_runner(std::move(runner), std::move(options)));
  run = &simulation.start(made.run());
  return made;
}

void FakeHost::set_capacity(Capacity capacity) {
  resources.capacity = std::move(capacity);
  intake.reconsider();
}

void FakeHost::configure(config::Config config) {
  settings.replace({.config = std::move(config)});
  connections.versions().changed.notify_all();
  intake.reconsider();
}

}  // namespace harrier::daemon
