#include "supervisor/device_lease.hpp"

#include "devices/health/probe.hpp"

namespace harrier::supervisor {

Task<> DeviceLease::take(link::Remarks remarks) {
  if (!assignment_.devices) co_return;
  if (inspector_) throw Error("the job has asked for its devices before");
  const devices::Claim& claim = *assignment_.devices;
  const std::function<void(std::string_view)> say = [&remarks](std::string_view line) { remarks({std::string(line)}); };
  if (claim.request.count > 0) {
    inspector_ = std::make_unique<devices::Inspector>(claim.settings, claim.inventory,
                                                      devices::Ledger(claim.settings, claim.marks_folder));
    devices::Claimant claimant{assignment_.spool_folder, assignment_.runner_name};
    held_ = co_await devices::acquire_devices(inspector_.get(), claim.request, std::move(claimant), say);
  }
  std::vector<devices::Device> leased;
  for (const devices::HeldDevice& each : held_) leased.push_back(each.device);
  lease_ = devices::Lease::of(leased, claim.inventory);
  if (leased.empty()) co_return;

  say("##[group]Devices leased to this job");
  for (const devices::Device& device : leased) say(devices::describe_device(device));
  say("##[endgroup]");
  records_.resize(leased.size());
  std::function<void(const std::vector<devices::Reading>&)> record =
      [this](const std::vector<devices::Reading>& readings) {
        for (std::size_t at = 0; at < readings.size() && at < records_.size(); ++at) records_[at].add(readings[at]);
        watching_.set();
      };
  if (!lease_.has(devices::Vendor::nvidia) && !lease_.has(devices::Vendor::amd)) co_return;
  tasks_.spawn_isolated("the device record",
                        devices::watch_devices(claim.settings, leased, &job_over_, std::move(record)));
  // The driver tells of no error from before the watch began.
  co_await watching_.wait_for(claim.settings.health.timeout);
}

Task<> DeviceLease::give_back(bool job_has_failed, link::Remarks remarks) {
  if (held_.empty() || job_over_.is_set()) co_return;
  job_over_.set();
  co_await tasks_.join();
  remarks({"##[group]Device record"});
  for (std::size_t at = 0; at < held_.size(); ++at) remarks({records_[at].summary(held_[at].device)});
  remarks({"##[endgroup]"});
  for (std::size_t at = 0; at < held_.size(); ++at)
    tasks_.spawn_isolated("a device's check", hand_over(at, job_has_failed, remarks));
  co_await tasks_.join();
}

Task<> DeviceLease::abandon() {
  tasks_.cancel();
  co_await tasks_.join();
  held_.clear();
}

Task<> DeviceLease::hand_over(std::size_t at, bool job_has_failed, link::Remarks remarks) {
  using enum link::Remark::Kind;
  const devices::Device& device = held_[at].device;
  if (const std::string event = records_[at].fatal_event(); !event.empty()) inspector_->condemn(device, event);
  const std::string complaint = co_await inspector_->check(device, std::move(held_[at].hold));
  if (const std::string fault = records_[at].hardware_fault(); !fault.empty()) {
    remarks({fmt::format("{} had a hardware fault during this job: {}. That is the host's fault, not the code's; run "
                         "the job again.",
                         device.name, fault),
             job_has_failed ? host_failure : host_warning});
  }
  if (!complaint.empty()) {
    remarks({fmt::format("{} failed its check after this job, and is quarantined: {}.", device.name, complaint),
             host_warning});
  }
}

}  // namespace harrier::supervisor
