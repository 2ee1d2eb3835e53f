#include "worker/resources/job_devices.hpp"

namespace harrier::worker {
namespace {

class DeviceResource final : public JobResource {
 public:
  DeviceResource(const link::Assignment* assignment, link::Supervisor* supervisor, const JobContexts* contexts,
                 JobEnvironment* environment, container::Passthrough* passthrough)
      : claim_(assignment->devices),
        supervisor_(*supervisor),
        contexts_(*contexts),
        environment_(*environment),
        passthrough_(*passthrough) {}

  Task<> provide(StepLog* log) override {
    if (!claim_) co_return;
    std::vector<devices::Device> leased;
    try {
      leased = co_await supervisor_.lease_devices(remarks_to(log));
    } catch (const Error& error) {
      throw HostFault(error.what());
    }
    passthrough_.lease = devices::Lease::of(std::move(leased), claim_->inventory);
    passthrough_.lease.visible_devices = claim_->request.visible_devices;
    environment_.set_lease(passthrough_.lease);
  }

  Task<> take_back(StepLog* log) override {
    if (claim_) co_await supervisor_.return_devices(contexts_.status() == Conclusion::failed, remarks_to(log));
  }

 private:
  const std::optional<devices::Claim>& claim_;
  link::Supervisor& supervisor_;
  const JobContexts& contexts_;
  JobEnvironment& environment_;
  container::Passthrough& passthrough_;
};

}  // namespace

std::unique_ptr<JobResource> make_device_resource(const link::Assignment* assignment, link::Supervisor* supervisor,
                                                  const JobContexts* contexts, JobEnvironment* environment,
                                                  container::Passthrough* passthrough) {
  return std::make_unique<DeviceResource>(assignment, supervisor, contexts, environment, passthrough);
}

}  // namespace harrier::worker
