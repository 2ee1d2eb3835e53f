#pragma once

#include "base/async/async.hpp"
#include "base/os/host.hpp"
#include "link/worker_link.hpp"

namespace harrier::supervisor {

/// The supervisor's whole life: it answers the worker on `channel` until that closes, and then tears the job down.
/// `user` is the job's, and `failure` says why the job cannot run, if that is known already.
Task<int> supervise(Fd channel, link::Assignment assignment, std::optional<User> user, std::string failure);

}  // namespace harrier::supervisor
