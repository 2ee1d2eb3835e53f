#pragma once

#include "base/text/json_fwd.hpp"
#include "daemon/site.hpp"

namespace harrier::daemon {

/// Carries out a `drain` or `resume` request, which may have a `pool`, a `device`, or a `name` that is either. With
/// none it is for the host, and a `resume` then ends every drain and quarantine. Returns the `kind` and `name` of what
/// it was for. Throws UsageError.
Json change_intake(Site& site, const Json& request);

}  // namespace harrier::daemon
