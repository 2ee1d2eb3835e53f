#pragma once

#include "devices/health/reading.hpp"
#include "devices/leases/ledger.hpp"

namespace harrier::devices {

/// Why a device with this reading is not fit for a job; empty if it is.
std::string find_complaint(const Device& device, const Reading& reading, const Mark& mark,
                           const HealthSettings& health);

struct Verdict {
  /// Why the device is not fit for a job; empty if it is.
  std::string complaint;
  /// It is only in use, which may end at any moment.
  bool is_busy = false;
};

/// Checks devices whose lock the caller holds, and keeps their marks.
class Inspector {
 public:
  Inspector(HostSettings settings, Inventory inventory, Ledger ledger)
      : settings_(std::move(settings)), inventory_(std::move(inventory)), ledger_(std::move(ledger)) {}

  /// Hands the device over if it is empty and healthy, and otherwise quarantines it. Returns why, or nothing.
  Task<std::string> check(Device device, Hold hold) const;
  /// As check(), but a device that fails gets the operator's reset command and a second chance.
  Task<std::string> check_or_reset(Device device, Hold hold) const;

  /// The check before a job, which waits for nothing to settle: a verdict for each device. `readings` are those of one
  /// probe for them all, and empty if that gave no answer.
  Task<std::vector<Verdict>> vet(std::vector<Device> devices, std::vector<Reading> readings) const;
  /// Quarantines a device that a job has locked and will not get.
  void pass_over(const Device& device, Hold& hold, const std::string& complaint) const;

  /// For a fault that leaves no trace for a check to find.
  void condemn(const Device& device, const std::string& reason) const;
  /// Ends a drain and a quarantine. The device is checked before its next job.
  void pardon(const Device& device) const;

  const HostSettings& settings() const { return settings_; }
  const Inventory& inventory() const { return inventory_; }
  const Ledger& ledger() const { return ledger_; }

 private:
  Verdict assess(const Device& device, const Reading& reading) const;
  Task<> vet_one(const Device* device, std::optional<Reading> reading, Verdict* verdict) const;
  Task<std::string> run_probe_command(const Device* device) const;
  Task<std::string> judge(const Device* device) const;
  Task<std::string> run_operators(std::string command, std::string kind, Duration limit, const Device* device) const;
  std::string conclude(const Device& device, Hold hold, const std::string& complaint) const;

  HostSettings settings_;
  Inventory inventory_;
  Ledger ledger_;
};

}  // namespace harrier::devices
