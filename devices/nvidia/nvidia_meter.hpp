#pragma once

#include "devices/device.hpp"
#include "devices/health/reading.hpp"
#include "devices/nvidia/nvml.hpp"

namespace harrier::devices {

/// Takes readings of one NVIDIA device, in a probe process.
class NvidiaMeter {
 public:
  /// `nvml` must outlive it. `lacks_fabric_manager` is what that function says of the host.
  NvidiaMeter(const Nvml* nvml, Device device, bool lacks_fabric_manager);

  /// From now on readings have the device's Xids.
  void listen_for_errors();
  Reading read() const;

 private:
  void read_holders(Reading& reading) const;
  void read_health(Reading& reading) const;
  std::string fabric_fault() const;
  /// Notes a code that means a sick device. True for success.
  bool succeeded(int code, Reading& reading) const;

  const Nvml& nvml_;
  Device device_;
  bool lacks_fabric_manager_;
  int lookup_code_;
  Nvml::Handle handle_ = nullptr;
  /// A MIG instance's GPU, else the same as `handle_`.
  Nvml::Handle gpu_ = nullptr;
  Nvml::Handle events_ = nullptr;
};

}  // namespace harrier::devices
