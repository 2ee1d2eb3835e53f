#include <algorithm>

#include "base/os/host.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "executors/host.hpp"

namespace harrier::cli {
namespace {

enum class Wish { none, if_possible, insisted };

struct IsolationPart {
  /// As try_isolation() names it.
  const char* trial;
  const char* check;
  const char* with;
  const char* without;
  Wish (*wish_of)(const config::Config&, const executors::Confinement&);
};

constexpr std::array<IsolationPart, 4> isolation_parts{{
    {"same_paths", "same paths", "every job has the same paths", "each runner's jobs have other paths",
     [](const config::Config&, const executors::Confinement& pool) {
       return !pool.same_paths ? Wish::if_possible : *pool.same_paths ? Wish::insisted : Wish::none;
     }},
    {"private_tmp", "private /tmp", "each job has its own", "jobs share the host's",
     [](const config::Config&, const executors::Confinement& pool) {
       return pool.private_tmp ? Wish::if_possible : Wish::none;
     }},
    {"private_network", "private network", "each job has its own ports", "jobs cannot have their own ports",
     [](const config::Config&, const executors::Confinement& pool) {
       return pool.private_network ? Wish::insisted : Wish::none;
     }},
    {"overlay", "tool cache", "each job writes to an overlay of its own", "each runner copies the tools",
     [](const config::Config& config, const executors::Confinement&) {
       return config.jobs.shared_tool_cache.empty() ? Wish::none : Wish::if_possible;
     }},
}};

}  // namespace

Task<std::vector<Finding>> examine_isolation(const ExaminedHost* examined) {
  using enum Finding::Verdict;
  StringMap trials;
  if (is_root()) trials = co_await executors::try_isolation(examined->state_dir);
  std::vector<Finding> findings;
  for (const IsolationPart& part : isolation_parts) {
    Wish wish = Wish::none;
    for (const config::Pool* pool : examined->config.all_pools())
      wish = std::max(wish, part.wish_of(examined->config, pool->confinement));
    if (wish == Wish::none) continue;
    const std::string result = is_root() ? trials[part.trial] : "the runner is not root";
    if (result == "works") {
      findings.push_back({part.check, ok, part.with});
    } else if (wish == Wish::insisted) {
      findings.push_back(
          {part.check, error, fmt::format("{}: {}", part.without, result),
           fmt::format("mend that, or remove isolation.{}; until then the pool takes no jobs", part.trial)});
    } else {
      findings.push_back({part.check, warning, fmt::format("{}: {}", part.without, result)});
    }
  }
  co_return findings;
}

}  // namespace harrier::cli
