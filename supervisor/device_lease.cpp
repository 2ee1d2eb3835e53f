#include "supervisor/device_lease.hpp"

#include <algorithm>

#include "devices/health/probe.hpp"

namespace harrier::supervisor {

Task<> DeviceLease::take(link::Remarks remarks) {
  if (!assignment_.devices) co_return;
  if (inspector_) throw Error("the job has asked for its devices before");
  const devices::Claim& claim = *assignment_.devices;
  if (claim.request.count > 0) {
    inspector_ = std::make_unique<devices::Inspector>(claim.settings, claim.inventory,
                                                      devices::Ledger(claim.settings, claim.marks_folder));
    const Loop loop = co_await current_loop;
    TaskGroup second_looks(loop);
    Task<> finding = find_fit_devices(remarks, &second_looks);
    co_await second_looks.run(std::move(finding));
  }
  lease_ = devices::Lease::of(held_devices(), claim.inventory);
  for (const devices::Device& device : lease_.devices) uses_.push_back({device.name, device.id, unix_milliseconds()});
  if (held_.empty()) co_return;
  remarks({"##[group]Devices leased to this job"});
  for (const devices::Device& device : lease_.devices) remarks({devices::describe_device(device)});
  remarks({"##[endgroup]"});
}

Task<> DeviceLease::find_fit_devices(link::Remarks remarks, TaskGroup* second_looks) {
  const std::function<void(std::string_view)> say = [&remarks](std::string_view line) { remarks({std::string(line)}); };
  const devices::Claimant claimant{assignment_.spool_folder.string(), assignment_.runner_name};
  const SteadyClock::time_point arrival = SteadyClock::now();
  for (;;) {
    held_ = co_await devices::acquire_devices(inspector_.get(), assignment_.devices->request, claimant, say, arrival);
    records_.assign(held_.size(), {});
    std::vector<devices::Reading> readings = co_await first_readings();
    Task<std::vector<devices::Verdict>> vetting = inspector_->vet(held_devices(), std::move(readings));
    const std::vector<devices::Verdict> verdicts = co_await std::move(vetting);
    if (std::ranges::all_of(verdicts, [](const devices::Verdict& each) { return each.complaint.empty(); })) break;
    put_back(verdicts, remarks, *second_looks);
    tasks_.cancel();
    co_await tasks_.join();
  }
  // What the operator's probe did to the devices is not the job's doing.
  for (devices::DeviceRecord& each : records_) each.forget_use();
}

Task<std::vector<devices::Reading>> DeviceLease::first_readings() {
  const devices::Device& device = held_.front().device;
  std::vector<devices::Reading> readings;
  first_readings_.reset();
  if (device.vendor == devices::Vendor::nvidia || device.vendor == devices::Vendor::amd) {
    // The driver tells of no error from before the watch began, so the job must wait for that anyway.
    tasks_.spawn_isolated("the device record", watch());
    co_await watch_began_.wait_for(inspector_->settings().health.timeout);
    if (first_readings_) readings = *first_readings_;
  } else {
    Task<std::vector<devices::Reading>> reading = devices::take_readings(inspector_->settings(), held_devices());
    readings = co_await std::move(reading);
  }
  co_return readings;
}

Task<> DeviceLease::watch() {
  std::function<void(const std::vector<devices::Reading>&)> on_readings = std::bind_front(&DeviceLease::record, this);
  Task<> watching = devices::watch_devices(inspector_->settings(), held_devices(), &job_over_, std::move(on_readings));
  co_await std::move(watching);
  // A probe that crashed is not waited for.
  record({});
}

void DeviceLease::record(const std::vector<devices::Reading>& readings) {
  for (std::size_t at = 0; at < readings.size() && at < records_.size(); ++at) records_[at].add(readings[at]);
  if (!first_readings_) first_readings_ = readings;
  watch_began_.notify_all();
}

void DeviceLease::put_back(const std::vector<devices::Verdict>& verdicts, const link::Remarks& remarks,
                           TaskGroup& second_looks) {
  std::vector<devices::HeldDevice> held = std::exchange(held_, {});
  for (std::size_t at = 0; at < held.size(); ++at) {
    auto& [device, hold] = held[at];
    if (verdicts[at].complaint.empty()) {
      hold.hand_over();
      continue;
    }
    inspector_->pass_over(device, hold, verdicts[at].complaint);
    remarks({fmt::format("{} failed its check before this job, and is quarantined: {}.", device.name,
                         verdicts[at].complaint)});
    if (verdicts[at].is_busy) second_looks.spawn_isolated("a device's check", look_again(device, std::move(hold)));
  }
}

/// So that a job with no other choice need not wait for the daemon's next round if the use was brief.
Task<> DeviceLease::look_again(devices::Device device, devices::Hold hold) {
  co_await inspector_->check(std::move(device), std::move(hold));
}

std::vector<devices::Device> DeviceLease::held_devices() const {
  std::vector<devices::Device> all;
  for (const devices::HeldDevice& each : held_) all.push_back(each.device);
  return all;
}

Task<> DeviceLease::give_back(bool job_has_failed, link::Remarks remarks) {
  if (held_.empty() || job_over_.is_set()) co_return;
  job_over_.set();
  for (link::DeviceUse& use : uses_) use.ended = unix_milliseconds();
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
  for (link::DeviceUse& use : uses_) use.ended = use.ended != 0 ? use.ended : unix_milliseconds();
}

std::vector<link::DeviceUse> DeviceLease::uses() const {
  std::vector<link::DeviceUse> uses = uses_;
  for (std::size_t at = 0; at < uses.size(); ++at) {
    uses[at].peak_memory = records_[at].peak_memory();
    uses[at].utilisation = records_[at].mean_utilisation();
    uses[at].peak_utilisation = records_[at].peak_utilisation();
    if (const std::string fault = records_[at].hardware_fault(); !fault.empty()) uses[at].fault = fault;
  }
  return uses;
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
    if (at < uses_.size()) uses_[at].fault = complaint;
    remarks({fmt::format("{} failed its check after this job, and is quarantined: {}.", device.name, complaint),
             host_warning});
  }
}

}  // namespace harrier::supervisor
