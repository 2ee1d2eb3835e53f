#include "daemon/runners/distant_calls.hpp"

#include "base/log.hpp"
#include "protocol/job/run_service.hpp"

namespace harrier::daemon {

bool has_distant_server(const protocol::Connection& connection, const protocol::Registration& registration) {
  return connection.http->is_distant(registration.broker_url.empty() ? registration.pipelines_url
                                                                     : registration.broker_url);
}

Task<> acknowledge_aside(std::shared_ptr<protocol::Session> session, std::string request_id) {
  co_await session->acknowledge(std::move(request_id));
}

Task<bool> renew_at_once(protocol::Connection connection, protocol::JobTicket ticket) {
  // The runner does not poll meanwhile, and so hears of no cancellation.
  constexpr Duration limit = std::chrono::seconds(1);
  const protocol::RunService service(connection, std::move(ticket));
  try {
    const std::optional<Duration> holds = co_await with_timeout(service.renew(), limit);
    co_return holds.has_value();
  } catch (const protocol::ServiceError& error) {
    log_debug("{}", error.what());
  }
  co_return false;
}

}  // namespace harrier::daemon
