#pragma once

#include <set>

#include "devices/device.hpp"
#include "devices/health/reading.hpp"

namespace harrier::devices {

/// What one device went through during one job.
class DeviceRecord {
 public:
  void add(const Reading& reading);
  /// Keeps the errors so far, but not the memory and utilisation.
  void forget_use();

  /// For the job's log: its peak memory, utilisation and errors.
  std::string summary(const Device& device) const;
  /// What showed that the hardware is at fault; empty if nothing did.
  std::string hardware_fault() const;
  /// The same, if a later check could not find it.
  std::string fatal_event() const;

  /// These are negative if the driver has not said. Utilisation is in percent.
  std::int64_t peak_memory() const { return peak_memory_; }
  int peak_utilisation() const { return peak_utilisation_; }
  double mean_utilisation() const {
    return utilisation_count_ == 0 ? -1
                                   : static_cast<double>(utilisation_sum_) / static_cast<double>(utilisation_count_);
  }

 private:
  std::int64_t peak_memory_ = -1;
  int peak_utilisation_ = -1;
  std::int64_t utilisation_sum_ = 0;
  std::int64_t utilisation_count_ = 0;
  std::int64_t first_errors_ = -1;
  std::int64_t new_errors_ = 0;
  std::set<int> xids_;
  std::string fault_;
};

/// As in "gpu0: NVIDIA H100 80GB HBM3, 80 GiB, GPU-..., driver 550.163.01".
std::string describe_device(const Device& device);

}  // namespace harrier::devices
