#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "hub/options.hpp"
#include "hub/runs/run.hpp"
#include "hub/store/storage.hpp"

namespace harrier::hub {

/// Finds "owner/repo": the run's own, else one under the actions folder, else a copy fetched from the actions URL.
/// All throw an Error that says where they looked.
class Repositories {
 public:
  Repositories(const HubOptions& options, const Storage& storage) : options_(options), storage_(storage) {}

  /// With all its branches and tags, for a checkout. `run` may be null.
  Task<fs::path> find(std::shared_ptr<Run> run, std::string name);
  /// `ref` is a branch, a tag or a commit. A plain folder has one commit, which every ref names.
  Task<Commit> resolve(std::shared_ptr<Run> run, std::string name, std::string ref);

  /// Where `harrier run --hub` pushes a run's commits. Made if it is missing.
  fs::path pushed_folder(const std::string& name) const;

 private:
  /// One lock for each repository of the hub's own, so that jobs which need it at once share one update.
  struct Upkeep {
    Mutex turn;
    std::optional<SteadyClock::time_point> fresh_at;
  };

  std::optional<fs::path> find_local(const std::string& name) const;
  Task<fs::path> commit_plain_folder(fs::path folder);
  /// All of it if `ref` is empty, else that one commit.
  Task<fs::path> fetch(std::string name, std::string ref);
  /// Runs `update`, unless the repository was updated less than `shelf_life` before this call.
  Task<> keep_up(fs::path git_folder, Duration shelf_life, Task<> update);

  const HubOptions& options_;
  const Storage& storage_;
  std::map<fs::path, Upkeep> upkeep_;
};

}  // namespace harrier::hub
