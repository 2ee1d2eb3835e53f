#include "container/requests/build_limits.hpp"

#include <cmath>

#include "base/text/json.hpp"

namespace harrier::container {

void BuildLimits::learn_engine(const Json& info, bool is_podman) {
  engine_uses_systemd = json_string(info, "CgroupDriver") == "systemd";
  const bool is_rootless = contains(join(json_strings(info, "SecurityOptions"), ","), "rootless");
  if (is_podman || is_rootless || (engine_uses_systemd && !cgroup.ends_with(".slice"))) cgroup.clear();
}

QueryPairs BuildLimits::parameters(std::string_view target) const {
  const IgnoreCaseMap<std::string> asked = decode_query(target.substr(target.find('?') + 1));
  const auto number = [&asked](const char* name) { return parse_integer(value_or_empty(asked, name)).value_or(0); };
  QueryPairs limits;
  const auto lower = [&](const char* name, std::int64_t most) {
    if (number(name) <= 0 || number(name) > most) limits.emplace_back(name, std::to_string(most));
  };
  if (memory != 0) {
    lower("memory", static_cast<std::int64_t>(memory));
    lower("memswap", static_cast<std::int64_t>(memory));
  }
  const std::int64_t period = number("cpuperiod") > 0 ? number("cpuperiod") : 100'000;
  if (cpus != 0) lower("cpuquota", std::llround(cpus * static_cast<double>(period)));
  if (!cgroup.empty()) limits.emplace_back("cgroupparent", cgroup.substr(engine_uses_systemd ? 1 : 0));
  return limits;
}

}  // namespace harrier::container
