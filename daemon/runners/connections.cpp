#include "daemon/runners/connections.hpp"

namespace harrier::daemon {

Connections::Connections(const StateFolder* state, const Settings* settings, MakeClient make_client)
    : settings_(*settings),
      make_client_(std::move(make_client)),
      versions_(state, settings, std::bind_front(&Connections::client_for, this)) {}

Connections::Connections(const Loop& loop, const StateFolder* state, const Settings* settings)
    : Connections(state, settings,
                  [loop](const HttpClientOptions& options) { return make_http_client(loop, options); }) {}

HttpClient* Connections::client_for(const StoredRunner& runner) {
  const std::string trusted = settings_.ca_pem(runner);
  std::unique_ptr<HttpClient>& client = clients_[trusted];
  if (!client) client = make_client_({.private_ca_pem = trusted, .environment = settings_.environment().for_harrier});
  return client.get();
}

protocol::Connection Connections::for_runner(const StoredRunner& runner) {
  protocol::Connection connection{client_for(runner), [this, runner] { return versions_.reported_by(runner); }};
  const protocol::Registration& registration = runner.registration;
  if (!registration.client_id.empty()) {
    connection.user_agent_suffix = fmt::format("ClientId/{} RunnerId/{} GroupId/{} ", registration.client_id,
                                               registration.id, registration.group_id);
  }
  connection.user_agent_suffix +=
      value_or_empty(settings_.environment().for_harrier, "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT");
  return connection;
}

}  // namespace harrier::daemon
