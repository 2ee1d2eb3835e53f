#pragma once

#include <memory>
#include <string>

#include "hub/api/router.hpp"
#include "hub/options.hpp"
#include "hub/runs/runners.hpp"
#include "hub/runs/scheduler.hpp"
#include "hub/store/identity.hpp"
#include "hub/store/storage.hpp"

// The hub's services. Each lives in a source file of its own, and adds its routes to the router.
namespace harrier::hub {

class Blobs;
class Repositories;

/// What the services share.
struct HubParts {
  const HubOptions& options;
  const Storage& storage;
  const Identity& identity;
  Runners& runners;
  Scheduler& scheduler;
  Blobs& blobs;
  Repositories& repositories;

  /// The running job whose token the call bears. Refuses any other call, in Twirp's form.
  std::shared_ptr<Job> job_of(const Call& call) const;
  /// As job_of(), and the request's `workflow_*_backend_id` fields must name that job.
  std::shared_ptr<Job> job_of(const Call& call, const Json& request) const;
  /// The run whose GITHUB_TOKEN the call bears; null for the admin token. Refuses any other call.
  std::shared_ptr<Run> run_of(const Call& call) const;
  /// The scope of the tenant token that the call bears. Refuses any other call, in the pipelines service's form.
  std::string tenant_scope(const Call& call, bool to_register = false) const;
  void require_admin(const Call& call) const;
};

/// Paths that one service hands out for another.
inline constexpr std::string_view pipelines_path = "/pipelines/";
inline constexpr std::string_view token_path = "/pipelines/_apis/oauth2/token";
inline constexpr std::string_view broker_path = "/broker/";
inline constexpr std::string_view plan_pattern = "/pipelines/{scope}/_apis/distributedtask/hubs/{hub}/plans/{plan}/";

void add_registration_api(Router& router, const HubParts& hub);
void add_pipelines_service(Router& router, const HubParts& hub);
void add_token_service(Router& router, const HubParts& hub);
void add_broker(Router& router, const HubParts& hub);
void add_run_service(Router& router, const HubParts& hub);
void add_results_service(Router& router, const HubParts& hub);
void add_timeline_service(Router& router, const HubParts& hub);
void add_scale_set_service(Router& router, const HubParts& hub);
void add_artifact_service(Router& router, const HubParts& hub);
void add_cache_service(Router& router, const HubParts& hub);
void add_source_service(Router& router, const HubParts& hub);
void add_workflow_runs_api(Router& router, const HubParts& hub);
void add_run_api(Router& router, const HubParts& hub);

}  // namespace harrier::hub
