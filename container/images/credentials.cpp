#include "container/images/credentials.hpp"

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "container/engine/client_config.hpp"

namespace harrier::container {
namespace {

constexpr Duration helper_limit = std::chrono::seconds(60);

std::string host_of(std::string_view server) {
  if (const auto parts = split_once(server, "://")) server = parts->second;
  return to_lower(server.substr(0, server.find('/')));
}

/// Keys may be hosts or URLs.
Json entry_for(const Json& table, std::string_view server) {
  for (const auto& entry : table.items()) {
    if (host_of(entry.key()) == host_of(server)) return entry.value();
  }
  return {};
}

Credentials written_login(const Json& config, std::string_view server) {
  Credentials credentials;
  const Json entry = entry_for(json_object(config, "auths"), server);
  const std::string pair = base64_decode(json_string(entry, "auth")).value_or("");
  const auto parts = split_once(pair, ":");
  credentials.username = parts ? std::string(parts->first) : json_string(entry, "username");
  credentials.password = parts ? std::string(parts->second) : json_string(entry, "password");
  credentials.identity_token = json_string(entry, "identitytoken");
  return credentials;
}

Task<Credentials> ask_helper(std::string name, std::string server, StringMap environment) {
  const std::string program = "docker-credential-" + name;
  ProcessSpec spec{.arguments = {program, "get"}, .environment = environment, .directory = "/"};
  spec.program = find_trusted_program(program, value_or_empty(environment, "PATH")).value_or("");
  if (spec.program.empty())
    throw Error(
        "Docker's config.json names {}, which is not on the runner's PATH, or is where a job could change it; "
        "install it in /usr/local/bin.",
        program);
  const std::optional<CommandOutput> output = co_await run_command_within(std::move(spec), helper_limit, server);
  if (!output) throw Error("{} gave no answer within {}.", program, format_duration(helper_limit));
  const std::string& answer = output->out;
  Credentials credentials;
  if (output->exit_code != 0) {
    if (contains(answer, "credentials not found")) co_return credentials;
    throw Error("{} failed for {}: {}", program, server,
                trim(output->err.substr(0, 2000) + (contains(answer, "Secret") ? "" : answer.substr(0, 2000))));
  }
  const Json fields = parse_json(answer, "the answer of " + program);
  if (json_string(fields, "Username") == "<token>") {
    credentials.identity_token = json_string(fields, "Secret");
  } else {
    credentials.username = json_string(fields, "Username");
    credentials.password = json_string(fields, "Secret");
  }
  co_return credentials;
}

}  // namespace

Task<Credentials> stored_credentials(std::string server, StringMap environment) {
  const Json config = read_client_config(environment);
  std::string helper = json_text(entry_for(json_object(config, "credHelpers"), server));
  if (helper.empty()) helper = json_string(config, "credsStore");
  Credentials credentials;
  if (!helper.empty()) credentials = co_await ask_helper(helper, server, environment);
  if (!credentials.empty()) co_return credentials;
  co_return written_login(config, server);
}

Credentials login_of_steps(const fs::path& home, std::string_view server) {
  try {
    return written_login(parse_json(read_plain_file_if_present(home / ".docker/config.json").value_or("{}"), ""),
                         server);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace harrier::container
