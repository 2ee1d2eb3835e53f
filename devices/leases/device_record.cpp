#include "devices/leases/device_record.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace harrier::devices {

void DeviceRecord::add(const Reading& reading) {
  peak_memory_ = std::max(peak_memory_, reading.memory_used_bytes);
  if (reading.utilisation >= 0) {
    peak_utilisation_ = std::max(peak_utilisation_, reading.utilisation);
    utilisation_sum_ += reading.utilisation;
    ++utilisation_count_;
  }
  if (first_errors_ < 0) first_errors_ = reading.uncorrected_errors;
  new_errors_ = std::max(new_errors_, reading.uncorrected_errors - first_errors_);
  xids_.insert(reading.xids.begin(), reading.xids.end());
  if (fault_.empty()) fault_ = reading.fault;
}

void DeviceRecord::forget_use() {
  peak_memory_ = peak_utilisation_ = -1;
  utilisation_sum_ = utilisation_count_ = 0;
}

std::string DeviceRecord::fatal_event() const {
  const auto fatal = std::ranges::find_if(xids_, is_fatal_xid);
  return fatal == xids_.end() ? "" : describe_xid(*fatal);
}

std::string DeviceRecord::hardware_fault() const {
  if (std::string event = fatal_event(); !event.empty()) return event;
  return new_errors_ > 0 ? fmt::format("{} uncorrected ECC error(s)", new_errors_) : fault_;
}

std::string DeviceRecord::summary(const Device& device) const {
  std::vector<std::string> parts;
  if (peak_memory_ >= 0) parts.push_back("peak memory " + format_size(peak_memory_));
  if (utilisation_count_ > 0)
    parts.push_back(fmt::format("utilisation {}% on average and {}% at most", utilisation_sum_ / utilisation_count_,
                                peak_utilisation_));
  std::vector<std::string> errors;
  for (const int xid : xids_) errors.push_back(describe_xid(xid));
  if (new_errors_ > 0) errors.push_back(fmt::format("{} uncorrected ECC error(s)", new_errors_));
  if (!fault_.empty()) errors.push_back(fault_);
  parts.push_back("errors: " + (errors.empty() ? "none seen" : join(errors, ", ")));
  return describe_device(device) + "; " + join(parts, "; ");
}

std::string describe_device(const Device& device) {
  std::vector<std::string> facts{device.model.empty() ? device.vendor_name : device.model};
  if (device.memory_bytes != 0) facts.push_back(format_size(device.memory_bytes));
  if (device.id != device.name) facts.push_back(device.id);
  if (!device.driver.empty()) facts.push_back("driver " + device.driver);
  return device.name + ": " + join(facts, ", ");
}

}  // namespace harrier::devices
