#pragma once

#include <list>

#include "container/engine/job_engine.hpp"
#include "worker/job/job_inputs.hpp"
#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

/// For a job with a network of its own. The worker stays in the host's, and relays each of the host's servers, and each
/// port that the job's containers publish, to a socket that listens in the job's.
class NetworkResource final : public JobResource, container::JobPorts {
 public:
  NetworkResource(const Loop& loop, const JobInputs* job, link::Supervisor* supervisor, container::JobEngine* engine)
      : loop_(loop), job_(*job), supervisor_(*supervisor), engine_(*engine), watching_(loop), connections_(loop) {}

  Task<> provide(StepLog* log) override;
  Task<> take_back(StepLog* log) override;

  Task<> forward(container::JobPort port, std::uint16_t host_port) override;
  Task<> withdraw(container::JobPort port) override;
  Task<> refresh() override;

 private:
  struct Relay {
    Endpoint inside;
    bool is_published;
    std::unique_ptr<TaskGroup> task;
  };

  void open(const Endpoint& inside, Endpoint target, bool is_published);
  Task<> close_if(std::function<bool(const Relay&)> is_unwanted);
  Task<> watch_host();

  Loop loop_;
  const JobInputs& job_;
  link::Supervisor& supervisor_;
  container::JobEngine& engine_;
  std::list<Relay> relays_;
  Mutex changing_;
  TaskGroup watching_;
  TaskGroup connections_;
};

}  // namespace harrier::worker
