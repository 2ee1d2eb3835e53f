#pragma once

#include "supervisor/channel.hpp"

namespace harrier::supervisor {

/// Turns each call into a request on `channel`, which must outlive it.
std::unique_ptr<link::Supervisor> make_remote_supervisor(const Loop& loop, const Channel* channel,
                                                         link::Placement placement);

}  // namespace harrier::supervisor
