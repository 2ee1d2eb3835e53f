#pragma once

#include "container/proxy/api_call.hpp"
#include "container/view/engine_view.hpp"

// The calls that are about many things at once, narrowed to what the job sees. They throw as Engine's calls do.
namespace harrier::container {

Task<Json> list_containers(JobEngine* engine, ApiCall call);
Task<Json> list_named(JobEngine* engine, ItemKind kind, ApiCall call);

/// Takes out of the reply to /info, to /system/df or to /networks/ID what is not the job's to see.
Task<> narrow_info(EngineView* view, Json* info);
Task<> narrow_disk_usage(EngineView* view, Json* usage);
Task<> narrow_network(EngineView* view, Json* network);

bool shows_event(const EngineView& view, const Claims& claims, const Json& event);

}  // namespace harrier::container
