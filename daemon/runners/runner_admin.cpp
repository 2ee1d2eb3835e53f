#include "daemon/runners/runner_admin.hpp"

#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/unicode.hpp"
#include "daemon/service/service_manager.hpp"
#include "daemon/state/discard.hpp"

namespace harrier::daemon {

using namespace std::chrono_literals;
using protocol::Registrar;

std::string name_on_this_host(const std::string& pool, int number, std::size_t spare) {
  const std::size_t longest = 64 - spare;
  const std::string given = environment_variable("HARRIER_HOST_NAME");
  const std::string head = (given.empty() ? host_name() : given) + '-' + pool;
  const std::string tail = number == 0 ? "" : fmt::format("-{}", number);
  if (head.size() + tail.size() <= longest) return head + tail;
  // A cloud host's name can be as long as the limit; the digest keeps shortened ones apart.
  const std::string mark = fmt::format("-{}{}", hex_encode(sha256(head + tail)).substr(0, 8), tail);
  return std::string(utf16_prefix(head, longest - mark.size())) + mark;
}

std::vector<WantedRunner> runners_of(const config::Pool& pool) {
  std::vector<WantedRunner> wanted;
  for (int number = 1; number <= pool.runners && !pool.on_demand; ++number) {
    wanted.push_back({.request = {.name = name_on_this_host(pool.name, number),
                                  .labels = pool.all_labels(),
                                  .default_labels = pool.default_labels,
                                  .group = pool.runner_group,
                                  .ephemeral = pool.ephemeral},
                      .pool = pool.name,
                      .devices = pool.devices.count,
                      .lacks_its_hardware = pool.lacks_its_hardware,
                      .server = pool.server});
  }
  return wanted;
}

std::optional<protocol::AdminToken> configured_admin_token(const config::GitHubSettings& github) {
  using Kind = protocol::AdminToken::Kind;
  // Those are `[github]`'s.
  const auto credential = [&github](const char* name) {
    return github.name.empty() ? service::credential(name) : fs::path();
  };
  if (github.app_id.empty()) {
    const fs::path file = github.token_file.empty() ? credential("github-token") : github.token_file;
    if (file.empty()) return std::nullopt;
    return protocol::AdminToken{Kind::access_token, config::read_token_file(file)};
  }
  const fs::path file = github.app_key_file.empty() ? credential("github-app-key") : github.app_key_file;
  if (file.empty()) throw UsageError("github.app_id needs the App's private key; set github.app_key_file");
  try {
    const std::string pem = decode_text_file(read_file(file, config::max_config_bytes));
    RsaKey::from_private_pem(pem);
    return protocol::AdminToken{Kind::app_key, pem, github.app_id};
  } catch (const Error& error) {
    throw UsageError("{} is not usable as the App's key ({}); give the .pem file that GitHub made", file.string(),
                     error.what());
  }
}

Task<RsaKey> generate_key() {
  std::optional<RsaKey> key;
  Task<> generating = run_blocking([&key](const std::stop_token&) { key = RsaKey::generate(); });
  co_await std::move(generating);
  co_return key.value();
}

RunnerAdmin::RunnerAdmin(const StateFolder* state, const Settings* settings, Connections* connections,
                         std::string_view url, protocol::AdminToken token, std::string ca_pem)
    : state_(*state),
      settings_(*settings),
      connections_(*connections),
      url_(protocol::GitHubUrl::parse(url)),
      token_(std::move(token)),
      ca_pem_(std::move(ca_pem)) {}

Task<StoredRunner> RunnerAdmin::register_runner(WantedRunner wanted, std::optional<RsaKey> key) {
  StoredRunner runner{.pool = wanted.pool,
                      .ca_pem = ca_pem_,
                      .runner_version = settings_.config().server_of(wanted.pool, url()).runner_version,
                      .group = wanted.request.group,
                      .devices = wanted.devices};
  runner.registration.github_url = url_.text;
  const std::optional<protocol::AdminToken> token = token_;
  co_await connections_.versions().follow(runner, token);
  // The tenant token behind a registrar is short-lived.
  if (!registrar_ || elapsed_since(connected_at_) > 5min) {
    Task<std::unique_ptr<Registrar>> connecting =
        Registrar::connect(connections_.for_runner(runner), url_, token_, Registrar::Purpose::add);
    registrar_ = co_await std::move(connecting);
    connected_at_ = SteadyClock::now();
  }
  if (!key) key = co_await generate_key();
  runner.registration = co_await registrar_->add(std::move(wanted.request), std::move(*key));
  co_return runner;
}

Task<StoredRunner> RunnerAdmin::register_and_save(WantedRunner wanted) {
  const RunnerFolder folder = state_.runner(wanted.request.name);
  // First, so that a state folder that cannot be written leaves nothing behind on the server.
  folder.create();
  Task<StoredRunner> registering = register_runner(std::move(wanted));
  StoredRunner runner = co_await std::move(registering);
  folder.save_runner(runner);
  co_return runner;
}

Task<> RunnerAdmin::remove(StoredRunner runner) {
  try {
    if (protocol::GitHubUrl::parse(runner.registration.github_url).api != url_.api)
      throw protocol::ServiceError(protocol::ServiceError::Kind::rejected,
                                   "the configuration has no token for that host");
    co_await withdraw(&state_, &connections_, runner, token_);
  } catch (const protocol::ServiceError& error) {
    if (iequals(runner.registration.github_url, url())) throw;
    log_warning("{} stays registered at {}: {}", runner.registration.name, runner.registration.github_url,
                error.what());
  }
  co_await forget(&state_, runner.registration.name);
}

Task<> withdraw(const StateFolder* state, Connections* connections, StoredRunner runner, protocol::AdminToken token) {
  Task<std::unique_ptr<Registrar>> connecting = Registrar::connect(
      connections->for_runner(runner), protocol::GitHubUrl::parse(runner.registration.github_url), std::move(token),
      runner.registration.admin_flow ? Registrar::Purpose::remove_by_admin_flow : Registrar::Purpose::remove);
  const std::unique_ptr<Registrar> registrar = co_await std::move(connecting);
  co_await registrar->remove(runner.registration);
  co_await forget(state, runner.registration.name);
}

Task<> forget(const StateFolder* state, std::string runner_name) {
  Task<> removing = empty_work_folder(state->work_folder(runner_name));
  remove_tree(state->runner(runner_name).path());
  remove_tree(state->dedication_file(runner_name));
  return removing;
}

}  // namespace harrier::daemon
