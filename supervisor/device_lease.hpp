#pragma once

#include "devices/leases/claim.hpp"
#include "devices/leases/device_record.hpp"
#include "devices/leases/lease.hpp"
#include "link/job_notes.hpp"
#include "link/supervisor.hpp"
#include "link/worker_link.hpp"

namespace harrier::supervisor {

/// Holds a job's devices, and watches them while it runs.
class DeviceLease {
 public:
  /// `assignment` must outlive it.
  DeviceLease(const Loop& loop, const link::Assignment* assignment) : assignment_(*assignment), tasks_(loop) {}

  /// Waits for devices that pass their check. Those that do not are quarantined.
  Task<> take(link::Remarks remarks);
  const devices::Lease& lease() const { return lease_; }
  /// Tells how each device fared, checks it, and lets go of it.
  Task<> give_back(bool job_has_failed, link::Remarks remarks);
  /// Lets go of them unchecked, which leaves the check to the daemon.
  Task<> abandon();
  /// So far.
  std::vector<link::DeviceUse> uses() const;

 private:
  Task<> find_fit_devices(link::Remarks remarks, TaskGroup* second_looks);
  /// Of the held devices, from one probe, which for GPUs goes on to watch them; none if it gives no answer.
  Task<std::vector<devices::Reading>> first_readings();
  Task<> watch();
  void record(const std::vector<devices::Reading>& readings);
  /// Lets go of all the held devices, since one has failed.
  void put_back(const std::vector<devices::Verdict>& verdicts, const link::Remarks& remarks, TaskGroup& second_looks);
  Task<> look_again(devices::Device device, devices::Hold hold);
  std::vector<devices::Device> held_devices() const;
  Task<> hand_over(std::size_t at, bool job_has_failed, link::Remarks remarks);

  const link::Assignment& assignment_;
  devices::Lease lease_;
  std::unique_ptr<devices::Inspector> inspector_;
  std::vector<devices::HeldDevice> held_;
  std::vector<devices::DeviceRecord> records_;
  /// One for each device of the lease, without what the records know.
  std::vector<link::DeviceUse> uses_;
  /// Set once the watch has answered or ended.
  std::optional<std::vector<devices::Reading>> first_readings_;
  Notifier watch_began_;
  Event job_over_;
  TaskGroup tasks_;
};

}  // namespace harrier::supervisor
