#pragma once

#include <string>
#include <vector>

#include "base/text/json_fwd.hpp"
#include "devices/leases/lease.hpp"

namespace harrier::container {

/// Sets the variables of a create request for `given`, which is the container's part of `lease`. The request's own
/// values hold, but in a privileged container, which sees the whole host, they are renumbered to stay in the lease.
/// `steps_view` is how the job's steps count. Returns lines that say what the request named and does not get.
std::vector<std::string> add_device_variables(Json& request, const devices::Lease& lease, const devices::Lease& given,
                                              devices::View steps_view);

/// Renumbers the lists that a step of a privileged job container has in its own `env`, in the same way.
void renumber_step_variables(StringMap& environment, const devices::Lease& lease, devices::View steps_view);

}  // namespace harrier::container
