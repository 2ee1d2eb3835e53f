#pragma once

#include "base/async/async.hpp"
#include "base/text/json_fwd.hpp"
#include "config/config.hpp"

namespace harrier::cli {

struct Finding {
  enum class Verdict { ok, warning, error };

  std::string check;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string fix;
};

/// What `harrier doctor` looks at.
struct ExaminedHost {
  config::Config config;
  /// Empty if there is none.
  fs::path config_file;
  fs::path state_dir;
};

Task<std::vector<Finding>> examine_runners(const ExaminedHost* examined);
Task<std::vector<Finding>> examine_versions(const ExaminedHost* examined);
std::vector<Finding> examine_job_rights(const ExaminedHost& examined);
/// What the jobs of imported runners can do that others cannot.
std::vector<Finding> examine_imports(const ExaminedHost& examined);
/// Which parts of a machine of its own a job gets here.
Task<std::vector<Finding>> examine_isolation(const ExaminedHost* examined);
Task<std::vector<Finding>> examine_tools(const ExaminedHost* examined);
/// Which Node jobs would use, without running a job. Only the job user runs it.
Task<Finding> examine_node(const ExaminedHost* examined);
/// `survey` is that of survey_hardware().
std::vector<Finding> examine_devices(const ExaminedHost& examined, const Json& survey);

/// A line for each node that the self-test tries: its device, then its path.
std::string nodes_to_try(const devices::Inventory& inventory, bool in_container);
/// Runs real jobs, on the host and in `image` if that is not empty. They try every device's nodes, a JavaScript action,
/// and on the host CUDA. Their log goes to `*log`.
Task<std::vector<Finding>> run_self_test(const ExaminedHost* examined, std::string image, std::string* log);

/// The fix for a host that lacks Node 24.
std::string_view how_to_get_node();
/// The self-test's first step. It reads the variables of self_test_job(), and writes the action that follows it.
Json self_test_step();
/// Adds what only this operating system has to a report.
void describe_system(const devices::HostSettings& hardware, Json& report);
/// What a report has beside the findings: the host, what its drivers answer, and which isolation it can give.
Task<Json> describe_host(const ExaminedHost* examined);

}  // namespace harrier::cli
