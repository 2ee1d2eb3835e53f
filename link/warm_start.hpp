#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/os/files.hpp"
#include "container/settings.hpp"

namespace harrier::link {

/// Where the host keeps one kind of copy for the job's own repository. Only the supervisor may enter it.
struct WarmFolder {
  /// Empty if that warm start is off.
  fs::path path;
  /// Of the pool's copies of that kind together.
  std::uint64_t limit = 0;
};

struct WarmSettings {
  WarmFolder git;
  WarmFolder cache;
  /// No copy takes the disk below this.
  std::uint64_t min_free = 0;
  /// Whether the daemon looks after the images that the job pulls.
  bool keeps_images = false;
  /// The sizes of those that it has, by their ids.
  std::map<std::string, std::uint64_t> images;
};

struct WarmCount {
  void add(const WarmCount& more) {
    hits += more.hits;
    misses += more.misses;
    faults += more.faults;
    saved_bytes += more.saved_bytes;
  }

  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  /// A copy was damaged, or could not be made or used.
  std::uint64_t faults = 0;
  std::uint64_t saved_bytes = 0;
};

/// What the warm starts have done for one job.
struct WarmReport {
  WarmCount git;
  WarmCount cache;
  WarmCount images;
  std::vector<container::ImageUse> used_images;
};

/// The files of one WarmFolder. Every call may throw Error.
class WarmStore {
 public:
  enum class Kind { git, cache };

  virtual ~WarmStore() = default;
  /// To read. No descriptor if there is none.
  virtual Fd open(const std::string& name) = 0;
  virtual void remove(const std::string& name) = 0;
  /// An empty file, with its number. It is refused if `size` bytes would not fit the limit or the disk.
  virtual std::pair<std::size_t, Fd> start_draft(std::uint64_t size) = 0;
  /// Gives the draft that name, or with an empty one removes it.
  virtual void end_draft(std::size_t number, const std::string& name) = 0;
};

}  // namespace harrier::link
