#include "devices/health/reading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace harrier::devices {

bool is_fatal_xid(int xid) {
  // Those for which NVIDIA's catalogue of Xids always calls for a reset, a reboot or a repair. It does for 109 too, but
  // a job's own kernel can cause that one. For 144 to 149 it goes by details that NVML's event lacks. For those the
  // check after the job decides, which asks the driver whether it wants a reset.
  constexpr std::array fatal{46, 48, 54, 62, 64, 74, 79, 95, 110, 119, 120, 136, 140, 143, 150, 155, 156, 158};
  return std::ranges::count(fatal, xid) != 0;
}

std::string describe_xid(int xid) {
  static const std::map<int, std::string_view> meanings{{13, "a fault in a kernel"},
                                                        {31, "an invalid memory access"},
                                                        {43, "a program was stopped"},
                                                        {48, "a double-bit memory error"},
                                                        {54, "a power cable is loose"},
                                                        {64, "a memory row could not be remapped"},
                                                        {74, "an NVLink error"},
                                                        {79, "the GPU has fallen off the bus"},
                                                        {94, "a contained memory error"},
                                                        {95, "an uncontained memory error"},
                                                        {109, "a context switch timed out"},
                                                        {119, "the GPU's firmware timed out"},
                                                        {120, "the GPU's firmware failed"}};
  if (xid >= 144 && xid <= 150) return fmt::format("Xid {} (an NVLink error)", xid);
  return meanings.contains(xid) ? fmt::format("Xid {} ({})", xid, meanings.at(xid)) : fmt::format("Xid {}", xid);
}

}  // namespace harrier::devices
