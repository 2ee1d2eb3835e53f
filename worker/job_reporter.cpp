#include "worker/job_reporter.hpp"

#include "protocol/job/job_lock.hpp"
#include "protocol/job/run_service.hpp"
#include "protocol/job/timeline_client.hpp"

namespace harrier::worker {
namespace {

class RunServiceReporter final : public JobReporter {
 public:
  RunServiceReporter(protocol::Connection connection, protocol::JobTicket ticket)
      : connection_(std::move(connection)),
        ticket_(std::move(ticket)),
        service_(connection_, ticket_),
        lock_([this] { return service_.renew(); }) {}

  Task<std::string> keep_lock() override { return lock_.keep(); }
  void check_lock() override { lock_.check(); }
  Event& lock_held() override { return lock_.held; }

  std::unique_ptr<protocol::Results> open_results(bool is_distant) override {
    if (ticket_.results_url.empty()) throw Error("it names no service that takes its logs");
    return protocol::make_results_client(connection_, ticket_, is_distant);
  }

  LiveFeed::Post feed_fallback() override { return {}; }

  Task<> complete(protocol::JobReport report, protocol::RetryPolicy policy) override {
    // Under another session id than the renewals.
    const protocol::RunService service(connection_, ticket_);
    co_await service.complete(std::move(report), policy);
  }

 private:
  protocol::Connection connection_;
  protocol::JobTicket ticket_;
  protocol::RunService service_;
  protocol::JobLock lock_;
};

/// Only the runner's own token renews the lock here, and a worker never has that.
class LegacyReporter final : public JobReporter {
 public:
  LegacyReporter(protocol::Connection connection, const protocol::JobTicket& ticket, std::string runner_name)
      : connection_(std::move(connection)), plan_(connection_, ticket), runner_name_(std::move(runner_name)) {}

  Task<std::string> keep_lock() override {
    Event never;
    co_await never.wait();
    co_return std::string();
  }

  void check_lock() override {}
  Event& lock_held() override { return lock_held_; }

  std::unique_ptr<protocol::Results> open_results(bool /*is_distant*/) override {
    return protocol::make_timeline_client(&plan_, runner_name_);
  }

  LiveFeed::Post feed_fallback() override { return std::bind_front(&protocol::PlanClient::post_feed, &plan_); }

  Task<> complete(protocol::JobReport report, protocol::RetryPolicy policy) override {
    // Under another session id than the logs.
    protocol::PlanClient plan(connection_, plan_.ticket());
    co_await plan.complete(std::move(report), policy);
  }

 private:
  protocol::Connection connection_;
  protocol::PlanClient plan_;
  std::string runner_name_;
  Event lock_held_;
};

}  // namespace

std::unique_ptr<JobReporter> make_job_reporter(const protocol::Connection& connection,
                                               const protocol::JobTicket& ticket, std::string runner_name) {
  if (ticket.is_legacy) return std::make_unique<LegacyReporter>(connection, ticket, std::move(runner_name));
  return std::make_unique<RunServiceReporter>(connection, ticket);
}

}  // namespace harrier::worker
