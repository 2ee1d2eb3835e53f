#pragma once

#include "protocol/runner/session.hpp"

// What a runner does beside its other calls, or ahead of its worker, when each round trip counts.
namespace harrier::daemon {

/// Where it polls, if that is far away; otherwise nothing.
std::string distant_server_of(const protocol::Connection& connection, const protocol::Registration& registration);
/// The official runner acquires a job whatever becomes of this, so nothing needs to wait for it.
Task<> acknowledge_aside(std::shared_ptr<protocol::Session> session, std::string request_id);
/// A job's end breaks the poll off, and its connection with it. This has `tasks` open another while the log is stored.
Task<> prepare_next_poll(Event* past_steps, HttpClient* http, std::string url, TaskGroup* tasks);
/// One short attempt, on the connection that has just acquired the job. The worker's own renewal follows in any case.
Task<bool> renew_at_once(protocol::Connection connection, protocol::JobTicket ticket);

}  // namespace harrier::daemon
