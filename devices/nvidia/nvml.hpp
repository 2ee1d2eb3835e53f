#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// NVIDIA's management library, loaded at run time. Any call may hang for ever, so only a probe process makes one.
namespace harrier::devices {

class Nvml {
 public:
  using Handle = struct Opaque*;

  enum Code : int {
    success = 0,
    not_supported = 3,
    no_permission = 4,
    buffer_too_small = 7,
    driver_not_loaded = 9,
    library_missing = 12,
    function_missing = 13,
    blocked_by_system = 17,
    version_mismatch = 18,
  };

  struct PciInfo {
    char legacy_id[16];
    std::uint32_t domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
  };
  struct Memory {
    std::uint64_t total, free, used;
  };
  struct MemoryV2 {
    std::uint32_t version = 0x02000028;
    std::uint64_t total = 0, reserved = 0, free = 0, used = 0;
  };
  struct ProcessInfo {
    std::uint32_t pid;
    std::uint64_t memory;
    std::uint32_t gpu_instance, compute_instance;
  };
  struct Utilisation {
    std::uint32_t gpu, memory;
  };
  struct EventData {
    Handle device;
    std::uint64_t type, data;
    std::uint32_t gpu_instance, compute_instance;
  };
  struct FieldValue {
    std::uint32_t id, scope;
    std::int64_t time, latency;
    std::int32_t type, code;
    std::uint32_t value, upper_half;
  };
  struct Attributes {
    std::uint32_t multiprocessors, engines[5], gpu_slices, compute_slices;
    std::uint64_t memory_mib;
  };
  struct FabricInfo {
    std::uint8_t cluster[16];
    std::uint32_t status, clique;
    std::uint8_t state;
  };
  static_assert(sizeof(FabricInfo) == 28);
  static_assert(sizeof(PciInfo) == 68 && sizeof(MemoryV2) == 40 && sizeof(EventData) == 32);
  static_assert(sizeof(ProcessInfo) == 24 && sizeof(FieldValue) == 40 && sizeof(Attributes) == 40);

  /// One call, for a report. A value that went in is written as it is; one that came out follows `=`, in hexadecimal.
  struct Answer {
    std::string call;
    std::vector<std::string> arguments;
    int code;
  };
  /// It may be called from several threads at once.
  using Listener = std::function<void(const Answer&)>;

  /// An empty name means the usual one. It is never unloaded: the process ends instead.
  explicit Nvml(const std::string& library, Listener listener = nullptr);

  /// How loading and starting it went.
  int status() const { return status_; }

  /// `name` lacks "nvml". Each argument must have exactly the type that NVIDIA's header gives it.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    void* function = find(name);
    const int code =
        function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : function_missing;
    if (listener_) listener_({name, {describe(arguments)...}, code});
    return code;
  }

  /// For a function that fills a buffer after these arguments; empty if it fails.
  template <typename... Arguments>
  std::string text(const char* name, Arguments... arguments) const {
    std::array<char, 128> buffer{};
    return call(name, arguments..., buffer.data(), unsigned{buffer.size() - 1}) == success ? buffer.data() : "";
  }

  std::string explain(int code) const;
  /// Whether the code says that the GPU is sick, as opposed to the value being unknown.
  static bool is_fault(int code);

 private:
  void* find(const char* name) const;

  static std::string describe_output(const void* bytes, std::size_t size);

  template <typename Argument>
  static std::string describe(Argument argument) {
    if constexpr (std::is_same_v<Argument, const char*>) {
      return argument;
    } else if constexpr (std::is_same_v<Argument, char*>) {
      return describe_output(argument, std::char_traits<char>::length(argument) + 1);
    } else if constexpr (std::is_same_v<Argument, Handle> || std::is_same_v<Argument, void*>) {
      return std::to_string(reinterpret_cast<std::uintptr_t>(argument));
    } else if constexpr (std::is_pointer_v<Argument>) {
      return describe_output(argument, sizeof(std::remove_pointer_t<Argument>));
    } else {
      return std::to_string(argument);
    }
  }

  Listener listener_;
  void* library_;
  int status_ = library_missing;
};

}  // namespace harrier::devices
