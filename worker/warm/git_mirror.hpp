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
  /// What went wrong with the mirror. The seed is sound all the same.
  std::vector<std::string> troubles;
};

/// The only ref of a seed that a checkout would not make. Without one, git would not tell the server what it has.
inline constexpr std::string_view seed_ref = "refs/harrier-seed";

/// Fetches what the mirror lacks, and makes a repository whose HEAD is the commit and which has no files checked out.
/// Throws Error.
Task<SeedOutcome> make_seed(link::WarmStore* mirror, SeedOrder order);

}  // namespace harrier::worker
