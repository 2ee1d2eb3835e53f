#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace harrier::devices {

struct Holder {
  int pid = 0;
  std::string name;
  std::uint64_t memory_bytes = 0;
};

/// What a device is like at one moment. A negative number is one that the driver does not give.
struct Reading {
  std::int64_t memory_used_bytes = -1;
  /// In percent.
  int utilisation = -1;
  int temperature_celsius = -1;
  /// Of its memory, since the driver was loaded.
  std::int64_t uncorrected_errors = -1;
  std::vector<Holder> holders;
  /// The programs of a desktop use it too. They are not among the holders, and Windows does not tell their memory.
  bool shows_a_desktop = false;
  /// NVIDIA's error events since the last reading.
  std::vector<int> xids;
  /// Why it cannot be used; empty if it can.
  std::string fault;
};

/// Whether the GPU needs a reset after this event, as opposed to the program having gone wrong.
bool is_fatal_xid(int xid);
/// As in "Xid 79 (the GPU has fallen off the bus)".
std::string describe_xid(int xid);

}  // namespace harrier::devices
