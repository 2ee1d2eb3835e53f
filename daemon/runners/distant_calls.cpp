#include "daemon/runners/distant_calls.hpp"

#include "base/log.hpp"
#include "protocol/job/run_service.hpp"

namespace harrier::daemon {

std::string distant_server_of(const protocol::Connection& connection, const protocol::Registration& registration) {
  const std::string& url = registration.broker_url.empty() ? registration.pipelines_url : registration.broker_url;
  return connection.http->is_distant(url) ? url : "";
}

Task<> prepare_next_poll(Event* past_steps, HttpClient* http, std::string url, TaskGroup* tasks) {
  co_await past_steps->wait();
  tasks->spawn(protocol::open_connection(http, std::move(url)));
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
