#pragma once

#include <map>
#include <set>

#include "devices/leases/ledger.hpp"

namespace harrier::daemon {

/// By the device's id.
using Standings = std::map<std::string, devices::Standing>;

/// What this daemon has promised to its jobs and runners, each known by its owner in the ledger. Workers lock their own
/// devices, one after the other, so the ledger alone shows too many as free.
class DevicePromises {
 public:
  /// An adopted job may have been leased another number of devices than its pool asks for now.
  void begin_job(const std::string& owner, const devices::Request& request, bool is_adopted = false);
  /// Whether it had one.
  bool end_job(const std::string& owner);
  bool has_job(const std::string& owner) const { return jobs_.contains(owner); }

  /// Counts devices as taken from before `owner` has a job until release(), so that they come free all at once.
  void reserve(const std::string& owner, const devices::Request& request);
  /// Keeps a reservation from holding on to devices that its job has given back.
  void end_steps(const std::string& owner);
  /// Whether it had a reservation.
  bool release(const std::string& owner);

  /// Notes which jobs have all of their devices.
  void follow(const Standings& standings);

  /// Those of `free` that are promised to nobody.
  std::vector<devices::Device> unpromised(std::vector<devices::Device> free, const devices::Inventory& inventory,
                                          const Standings& standings) const;
  /// Whether `owner`, who is in line, must wait for another job to end. So it is taken to be for another daemon's job.
  bool must_wait(const std::string& owner, const devices::Inventory& inventory, const Standings& standings) const;

 private:
  struct Job {
    devices::Request request;
    /// It has had all of its devices. It comes back for others only if one failed its check.
    bool was_served = false;
  };

  std::map<std::string, Job> jobs_;
  std::set<std::string> adopted_;
  /// The devices that each reservation has come to hold.
  std::map<std::string, std::set<std::string>> reservations_;
};

}  // namespace harrier::daemon
