#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "base/error.hpp"
#include "base/os/host.hpp"
#include "tests/fuzz/targets.hpp"

namespace harrier::fuzz {

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "It does not hold that %s\n", what);
  std::abort();
}

/// HARRIER_FUZZ_TARGET has the name of a folder in seeds/.
static auto chosen_target() {
  const std::map<std::string, void (*)(std::string_view)> targets{
      {"expression", expression},    {"workflow_file", workflow_file}, {"action_file", action_file},
      {"job_message", job_message},  {"commands", commands},           {"container_options", container_options},
      {"docker_proxy", docker_proxy}};
  return targets.at(environment_variable("HARRIER_FUZZ_TARGET"));
}

}  // namespace harrier::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const auto target = harrier::fuzz::chosen_target();
  try {
    target({reinterpret_cast<const char*>(bytes), size});
  } catch (const harrier::Error& refusal) {
    harrier::fuzz::require(*refusal.what() != '\0', "a refusal says why");
  }
  return 0;
}
