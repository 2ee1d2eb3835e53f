#include "worker/resources/job_devices.hpp"

#include "devices/health/probe.hpp"
#include "devices/leases/claim.hpp"
#include "devices/leases/device_record.hpp"

namespace harrier::worker {
namespace {

class DeviceResource final : public JobResource {
 public:
  DeviceResource(const Loop& loop, const link::Assignment* assignment, const JobContexts* contexts,
                 JobEnvironment* environment, container::Passthrough* passthrough)
      : assignment_(*assignment),
        contexts_(*contexts),
        environment_(*environment),
        passthrough_(*passthrough),
        tasks_(loop) {}

  Task<> provide(StepLog* log) override {
    if (!assignment_.devices) co_return;
    const devices::Claim& claim = *assignment_.devices;
    if (claim.request.count > 0) {
      inspector_.emplace(claim.settings, claim.inventory, devices::Ledger(claim.settings, claim.marks_folder));
      devices::Claimant claimant{assignment_.spool_folder, assignment_.runner_name};
      std::function<void(std::string_view)> say = [log](std::string_view line) { log->write(line); };
      try {
        held_ = co_await devices::acquire_devices(&*inspector_, claim.request, std::move(claimant), std::move(say));
      } catch (const Error& error) {
        throw HostFault(error.what());
      }
    }
    std::vector<devices::Device> leased;
    for (const devices::HeldDevice& each : held_) leased.push_back(each.device);
    const devices::Lease lease = devices::Lease::of(leased, claim.inventory);
    environment_.set_lease(lease);
    passthrough_.lease = lease;
    if (leased.empty()) co_return;

    log->write("##[group]Devices leased to this job");
    for (const devices::Device& device : leased) log->write(devices::describe_device(device));
    log->write("##[endgroup]");
    records_.resize(leased.size());
    std::function<void(const std::vector<devices::Reading>&)> record =
        [this](const std::vector<devices::Reading>& readings) {
          for (std::size_t at = 0; at < readings.size() && at < records_.size(); ++at) records_[at].add(readings[at]);
          watching_.set();
        };
    if (!lease.has(devices::Vendor::nvidia) && !lease.has(devices::Vendor::amd)) co_return;
    tasks_.spawn_isolated("the device record",
                          devices::watch_devices(claim.settings, leased, &job_over_, std::move(record)));
    // The driver tells of no error from before the watch began.
    co_await watching_.wait_for(claim.settings.health.timeout);
  }

  Task<> take_back(StepLog* log) override {
    if (held_.empty()) co_return;
    job_over_.set();
    co_await tasks_.join();
    log->write("##[group]Device record");
    for (std::size_t at = 0; at < held_.size(); ++at) log->write(records_[at].summary(held_[at].device));
    log->write("##[endgroup]");
    for (std::size_t at = 0; at < held_.size(); ++at) tasks_.spawn_isolated("a device's check", hand_over(at, log));
    co_await tasks_.join();
  }

 private:
  Task<> hand_over(std::size_t at, StepLog* log) {
    const devices::Device& device = held_[at].device;
    if (const std::string event = records_[at].fatal_event(); !event.empty()) inspector_->condemn(device, event);
    const std::string complaint = co_await inspector_->check(device, std::move(held_[at].hold));
    if (const std::string fault = records_[at].hardware_fault(); !fault.empty()) {
      log->annotate(
          {.level = contexts_.status() == Conclusion::failed ? Annotation::Level::failure : Annotation::Level::warning,
           .message = fmt::format("{} had a hardware fault during this job: {}. That is the host's fault, not "
                                  "the code's; run the job again.",
                                  device.name, fault),
           .infrastructure = true});
    }
    if (!complaint.empty()) {
      log->annotate({.level = Annotation::Level::warning,
                     .message = fmt::format("{} failed its check after this job, and is quarantined: {}.", device.name,
                                            complaint),
                     .infrastructure = true});
    }
  }

  const link::Assignment& assignment_;
  const JobContexts& contexts_;
  JobEnvironment& environment_;
  container::Passthrough& passthrough_;
  std::optional<devices::Inspector> inspector_;
  std::vector<devices::HeldDevice> held_;
  std::vector<devices::DeviceRecord> records_;
  Event watching_;
  Event job_over_;
  TaskGroup tasks_;
};

}  // namespace

std::unique_ptr<JobResource> make_device_resource(const Loop& loop, const link::Assignment* assignment,
                                                  const JobContexts* contexts, JobEnvironment* environment,
                                                  container::Passthrough* passthrough) {
  return std::make_unique<DeviceResource>(loop, assignment, contexts, environment, passthrough);
}

}  // namespace harrier::worker
