#pragma once

#include "base/net/url.hpp"
#include "container/view/engine_view.hpp"

// All that a job creates goes through here. It gets the name that was asked for, unless something that the job does not
// see has that: then it gets a suffix, which the job never sees either. These throw as Engine's calls do, or Error.
namespace harrier::container {

struct NewContainer {
  /// The body of /containers/create, once the policy has allowed it.
  Json request;
  /// Each may be empty.
  std::string name;
  std::string platform;
  /// As in "/v1.41".
  std::string api_version;
  Passthrough::Devices devices = Passthrough::Devices::as_asked;
  /// Only what a step makes can be a deployment.
  bool is_of_step = false;
};

/// Holds it to the job's lease, limits, names, paths and ports. Returns the engine's reply, whose "Warnings" also say
/// what it asked for and does not get.
Task<Json> create_container(JobEngine* engine, NewContainer container);
Task<> rename_container(JobEngine* engine, std::string id, std::string name);

/// For a step's network or volume.
Task<Json> create_named(JobEngine* engine, ItemKind kind, std::string api_version, Json request);

/// Puts the engine's names into the body of /networks/ID/connect or /disconnect.
Task<> translate_connection(JobEngine* engine, std::string network, Json* request);

}  // namespace harrier::container
