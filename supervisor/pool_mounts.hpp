#pragma once

#include "link/supervisor.hpp"

namespace harrier::supervisor {

/// The operator's mounts for one job. Both steps throw Error.
class PoolMounts {
 public:
  /// Takes hold of the sources, which the job's own /tmp may hide later. The job must stay able to write to `needed`.
  PoolMounts(std::vector<executors::PoolMount> mounts, const std::vector<fs::path>& needed,
             executors::Sandbox* sandbox);

  /// Mounts them, and puts them at the front of `folders`, each ahead of any that it lies in.
  void show(std::vector<container::PrivateFolder>& folders, const link::Remarks& remarks) const;

 private:
  struct Held {
    executors::PoolMount mount;
    Fd source;
    bool guards_source;
  };

  executors::Sandbox& sandbox_;
  std::vector<Held> held_;
};

}  // namespace harrier::supervisor
