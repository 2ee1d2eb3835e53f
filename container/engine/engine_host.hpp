#pragma once

#include "container/engine/engine.hpp"
#include "container/images/credentials.hpp"
#include "container/settings.hpp"

namespace harrier::container {

struct ClientBuild {
  std::string tag;
  /// Its name in the context.
  std::string dockerfile;
  /// A tar file.
  Fd context;
  /// As BuildLimits::cgroup. The supervisor sets it, and takes none from a worker.
  std::string cgroup;
};

/// What a job's use of the engine needs the runner's own rights for. All of these throw Error.
class EngineHost {
 public:
  virtual ~EngineHost() = default;

  /// Where the host's programs find the engine; empty if it is on TCP, or none was there when the job began.
  virtual const fs::path& socket() const = 0;
  /// As EngineAddress::text().
  virtual std::string address() const = 0;
  /// Throws EngineDown.
  virtual Fd connect() = 0;

  /// From before the job creates anything until all is cleaned up, the host remembers that it may have. `image` is one
  /// that it has made a container of, which can then serve to repair ownership, or is empty.
  virtual void note_use(const std::string& image) = 0;
  /// That image, of this job or of a lost one before it. Nothing if neither has used the engine.
  virtual std::optional<std::string> noted_use() = 0;
  virtual void forget_use() = 0;
  /// The host remembers these, in place of the last ones, as the runner's files that containers which stay have
  /// mounted.
  virtual void note_mounted(const std::vector<std::string>& paths) = 0;

  /// As client_proxies(), by the operator's own configuration.
  virtual StringMap proxies() = 0;
  /// The operator's own login to a registry.
  virtual Task<Credentials> stored_login(std::string server) = 0;
  /// For a Dockerfile that needs BuildKit, which has a protocol of its own. Returns the exit code of Docker's client,
  /// or nothing if the host has none.
  virtual Task<std::optional<int>> build_with_client(ClientBuild build, Say say) = 0;
};

/// Uses the rights and the variables of this process. `marker` is the file that remembers a use, and is locked
/// meanwhile. An engine on TCP needs `tunnels`.
std::unique_ptr<EngineHost> make_engine_host(const Settings& settings, const StringMap& environment, fs::path marker,
                                             TaskGroup* tunnels = nullptr);

/// The marker in a runner's private folder.
fs::path engine_marker(const fs::path& runner_folder);
/// The file beside it that noted_as_mounted() reads.
fs::path mounts_note(const fs::path& marker);
/// What the host of that marker was last told by note_mounted().
std::vector<fs::path> noted_as_mounted(const fs::path& marker);

}  // namespace harrier::container
