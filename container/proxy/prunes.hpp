#pragma once

#include "container/engine/engine_items.hpp"
#include "container/engine/job_engine.hpp"
#include "container/proxy/api_call.hpp"

// These throw as Engine's calls do.
namespace harrier::container {

/// Takes only what is the job's, and where deployments stay, theirs too.
Task<Json> prune(JobEngine* engine, ItemKind kind, ApiCall call);
/// For images and the build cache, which are the whole host's. It spares an image that is newer than the first claim of
/// a neighbour, who may just have built it.
Task<Json> prune_shared(JobEngine* engine, ApiCall call);

}  // namespace harrier::container
