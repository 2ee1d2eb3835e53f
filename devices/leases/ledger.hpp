#pragma once

#include <memory>

#include "devices/leases/lock_files.hpp"

// The ledger promises that no device is in two leases, whichever Harriers, users and state folders a host has, and
// that none reaches a job unchecked after a crash. Each device has one file in a folder for the whole host. The lock on
// that file is the lease. The worker holds it, so it outlasts a daemon and ends with the worker, however that dies.
// The file's text names the holder, and only hand_over() empties it, before it unlocks: text with no lock means that
// the device must be checked first. A job that waits has a locked file there too, whose name sorts by its arrival.
//
// Workers of older releases use the same files, so their names, their text and the kind of lock must not change: on a
// local disk flock() does not see these locks, and a classic fcntl() lock is dropped when its process closes any
// descriptor of the file. Never remove or replace a device's file, or two processes can each lock one of that name.
// Quarantines and drains must outlast a boot, so they are in the state folder.
namespace harrier::devices {

/// What is remembered of a device across restarts.
struct Mark {
  bool drained = false;
  /// Empty unless it is in quarantine.
  std::string quarantine;
  /// If set, no check can show that the fault is over: it takes a reset, or a boot with another id than this.
  std::string faulty_in_boot;
  /// The counts of uncorrected memory errors that it was last seen with, and that the operator has accepted.
  std::int64_t seen_errors = 0;
  std::int64_t accepted_errors = 0;

  bool operator==(const Mark&) const = default;
};

enum class DeviceState {
  free,
  leased,
  checking,  ///< Also one that was never handed over, and waits for its check.
  drained,
  quarantined,
};

std::string_view state_name(DeviceState state);

/// Who holds a device, or waits for one.
struct Claimant {
  /// The runner's private folder, which is unique on the host; empty for a check.
  std::string owner;
  std::string runner_name;
};

struct Standing {
  DeviceState state = DeviceState::free;
  bool is_locked = false;
  /// Its holder, or the last one if that never handed it over.
  std::optional<Claimant> claimant;
  Mark mark;
};

/// The lock on one device. Dropping it without hand_over() leaves the device to be checked.
class Hold {
 public:
  explicit Hold(Fd lock) : lock_(std::move(lock)) {}
  /// The device is empty and healthy.
  void hand_over();
  /// Keeps the lock, but as a check's. The daemon leaves alone a device that bears the name of a running job.
  void disown();

 private:
  Fd lock_;
};

/// A job's place among those that wait, until it is destroyed.
class PlaceInLine {
 public:
  PlaceInLine(fs::path file, Fd lock) : file_(std::move(file)), lock_(std::move(lock)) {}
  PlaceInLine(const PlaceInLine&) = delete;
  ~PlaceInLine();
  const fs::path& file() const { return file_; }

 private:
  fs::path file_;
  Fd lock_;
};

/// Its calls use the process's own file access, and throw Error.
class Ledger {
 public:
  Ledger(const HostSettings& settings, fs::path marks_folder);

  const fs::path& lock_folder() const { return locks_; }
  const fs::path& marks_folder() const { return marks_; }

  Standing standing(const Device& device) const;
  Mark mark(const Device& device) const;
  void set_mark(const Device& device, const Mark& mark) const;

  /// Nothing if another has it. A job also gets nothing if the device waits for its check.
  std::optional<Hold> try_hold(const Device& device, const Claimant& claimant) const;

  std::unique_ptr<PlaceInLine> join_line(const Claimant& claimant, const std::vector<Device>& wanted,
                                         SteadyClock::time_point arrival = SteadyClock::now()) const;
  /// Those who wait for any of these, the first first; with `place`, only those ahead of it.
  std::vector<Claimant> line_for(const std::vector<Device>& wanted, const PlaceInLine* place = nullptr) const;

 private:
  fs::path locks_;
  fs::path marks_;
};

/// Tells of every change to a ledger, whichever process makes it.
class LedgerWatch {
 public:
  LedgerWatch(const Loop& loop, const Ledger& ledger);
  /// Ends at once if there was one since the last call. It may also end for nothing.
  Task<> changed();

 private:
  std::unique_ptr<FolderWatch> folders_;
  bool look_again_ = false;
};

}  // namespace harrier::devices
