#pragma once

#include "protocol/runner/session.hpp"

// What a runner does beside its other calls, or ahead of its worker, when each round trip counts.
namespace harrier::daemon {

bool has_distant_server(const protocol::Connection& connection, const protocol::Registration& registration);
/// The official runner acquires a job whatever becomes of this, so nothing needs to wait for it.
Task<> acknowledge_aside(std::shared_ptr<protocol::Session> session, std::string request_id);
/// One short attempt, on the connection that has just acquired the job. The worker's own renewal follows in any case.
Task<bool> renew_at_once(protocol::Connection connection, protocol::JobTicket ticket);

}  // namespace harrier::daemon
