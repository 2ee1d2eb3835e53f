#include <algorithm>

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "base/text/unicode.hpp"
#include "cli/doctor/doctor_findings.hpp"
#include "cli/host/this_host.hpp"
#include "daemon/resources/hardware.hpp"
#include "devices/health/probe.hpp"

namespace harrier::cli {
namespace {

constexpr std::array verdict_names{"ok", "warning", "error"};

class DoctorCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    config_.declare(arguments);
    arguments.flag("--json", &json_, "Print JSON");
    arguments.option("--image", "IMAGE", &image_, "Run the self-test in this image too");
    arguments.flag("--no-self-test", &skip_self_test_, "Run no job");
    arguments.option("--report", "FILE", &report_file_,
                     "Also write the findings, the drivers' raw answers and which isolation works, as JSON");
  }

  Task<int> run(fs::path state_dir) override {
    ExaminedHost examined{.config_file = config_.file(), .state_dir = std::move(state_dir)};
    const Fd report = report_file_.empty() ? Fd() : open_report();
    bool is_readable = true;
    try {
      examined.config = config_.load();
      findings_.push_back({"configuration", Finding::Verdict::ok,
                           examined.config_file.empty() ? "none" : examined.config_file.string()});
    } catch (const Error& error) {
      findings_.push_back({"configuration", Finding::Verdict::error, error.what()});
      is_readable = false;
    }
    co_await add("runners", examine_runners(&examined));
    co_await add("runner version", examine_versions(&examined));
    std::ranges::copy(examine_job_rights(examined), std::back_inserter(findings_));
    std::ranges::copy(examine_imports(examined), std::back_inserter(findings_));
    co_await add("isolation", examine_isolation(&examined));
    co_await add("tools", examine_tools(&examined));
    co_await add("devices", examine_hardware(&examined));
    if (is_readable && !skip_self_test_) co_await add("self-test", run_self_test(&examined, image_, &self_test_log_));
    if (std::ranges::count(findings_, "node", &Finding::check) == 0) {
      Finding node = co_await examine_node(&examined);
      findings_.push_back(std::move(node));
    }
    const bool is_well = std::ranges::count(findings_, Finding::Verdict::error, &Finding::verdict) == 0;
    json_ ? fmt::print("{}\n", dump_json(findings_as_json(is_well), 2)) : print_findings();
    if (report) co_await write_report(report.get(), &examined, is_well);
    co_return is_well ? 0 : 1;
  }

 private:
  /// First, so that a wrong path costs no wait.
  Fd open_report() const {
    try {
      return open_for_writing(report_file_);
    } catch (const Error& error) {
      throw UsageError("--report: {}", error.what());
    }
  }

  Task<> write_report(int file, const ExaminedHost* examined, bool is_well) const {
    Json report;
    try {
      report = co_await describe_host(examined);
    } catch (const Error& error) {
      report["failure"] = error.what();
    }
    report.update(findings_as_json(is_well));
    report["self_test_log"] = split_list(self_test_log_, "\n");
    write_all(file, dump_json(report, 1) + '\n');
    if (!json_) fmt::print("Wrote {}\n", report_file_);
  }

  static Task<std::vector<Finding>> examine_hardware(const ExaminedHost* examined) {
    const Json survey = co_await survey_hardware(examined->config, examined->state_dir);
    std::vector<Finding> findings = examine_devices(*examined, survey);
    if (!daemon::manages_devices(examined->config)) co_return findings;
    const devices::Inventory inventory = co_await devices::discover(examined->config.hardware);
    config::Config config = examined->config;
    daemon::fit_pools_to_hardware(config, inventory);
    try {
      daemon::check_pools_against(config, inventory);
    } catch (const UsageError& error) {
      findings.push_back({"pools", Finding::Verdict::error, error.what()});
    }
    co_return findings;
  }

  /// One examination's failure is a finding, and stops no other.
  Task<> add(const char* check, Task<std::vector<Finding>> examination) {
    try {
      const std::vector<Finding> found = co_await std::move(examination);
      findings_.insert(findings_.end(), found.begin(), found.end());
    } catch (const Error& error) {
      findings_.push_back({check, Finding::Verdict::error, error.what()});
    }
  }

  void print_findings() const {
    for (const Finding& finding : findings_) {
      fmt::print("{:<8} {}\n", verdict_names.at(static_cast<std::size_t>(finding.verdict)),
                 without_control_characters(finding.check + ": " + finding.detail));
      if (!finding.fix.empty()) fmt::print("         Fix: {}\n", without_control_characters(finding.fix));
    }
  }

  Json findings_as_json(bool is_well) const {
    Json checks = Json::array();
    for (const Finding& finding : findings_) {
      checks.push_back({{"name", finding.check},
                        {"status", verdict_names.at(static_cast<std::size_t>(finding.verdict))},
                        {"detail", finding.detail},
                        {"fix", finding.fix.empty() ? Json() : Json(finding.fix)}});
    }
    return {{"ok", is_well}, {"checks", checks}};
  }

  ConfigFlag config_;
  bool json_ = false;
  bool skip_self_test_ = false;
  std::string image_;
  std::string report_file_;
  std::string self_test_log_;
  std::vector<Finding> findings_;
};

}  // namespace

std::unique_ptr<Command> make_doctor_command() {
  return std::make_unique<DoctorCommand>();
}

}  // namespace harrier::cli
