#pragma once

#include "base/async/async.hpp"
#include "base/text/text.hpp"
#include "link/warm_start.hpp"

// The mirror promises that a job gets only what its own token has just fetched, and that no job changes what another
// gets. So the server is asked each time, and a seed has just the objects that its answer reaches. The mirror's files
// are the supervisor's, and git only reads them, through descriptors. What git adds is stored before any process of the
// job exists. To run this later, or to store anything from a workspace, would break that.
namespace harrier::worker {

struct SeedOrder {
  fs::path git;
  /// All of git's variables, with the token.
  StringMap environment;
  std::string url;
  std::string commit;
  /// With every branch and tag; otherwise with that commit alone.
  bool has_history = false;
  /// It must not exist yet. The seed will be `.git` in there.
  fs::path folder;
};

struct SeedOutcome {
  std::uint64_t saved_bytes = 0;
  /// The paths in the seed that an ordinary checkout would not leave.
  std::vector<std::string> scaffolding;
  /// What went wrong with the mirror. The seed is sound all the same.
  std::vector<std::string> troubles;
};

/// Fetches what the mirror lacks, and makes a repository that has the commit. Its HEAD is an empty commit, since the
/// action resets to HEAD before it fetches. Throws Error.
Task<SeedOutcome> make_seed(link::WarmStore* mirror, SeedOrder order);

}  // namespace harrier::worker
