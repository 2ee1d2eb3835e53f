#include "protocol/runner/registration.hpp"

#include "base/error.hpp"
#include "base/net/url.hpp"
#include "base/os/host.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"
#include "protocol/runner/runner_files.hpp"

namespace harrier::protocol {
namespace {

bool is_hosted(std::string_view host) {
  if (is_switched_on(environment_variable("GITHUB_ACTIONS_RUNNER_FORCE_GHES"))) return false;
  return host == "github.com" || host == "github.localhost" || host.ends_with(".ghe.com") ||
         host.ends_with(".ghe.localhost");
}

[[noreturn]] void refuse_jit_config(std::string_view cause) {
  throw UsageError("the JIT configuration is unusable: {}; pass the whole `encoded_jit_config` that GitHub returned",
                   cause);
}

}  // namespace

GitHubUrl GitHubUrl::parse(std::string_view url) {
  std::optional<Url> parsed = Url::parse(trim(url));
  std::vector<std::string> parts = parsed ? split_list(parsed->path, "/") : std::vector<std::string>();
  if (!parsed || (parsed->scheme != "https" && parsed->scheme != "http") || parts.empty() || parts.size() > 2) {
    throw UsageError(
        "'{}' is not the URL of a repository, organisation or enterprise; give one such as "
        "https://github.com/OWNER/REPO, https://github.com/ORG or https://github.com/enterprises/NAME",
        printable_url(url));
  }
  if (parts.size() == 2 && parts[1].ends_with(".git")) parts[1].resize(parts[1].size() - 4);
  if (parsed->host == "www.github.com") parsed->host = "github.com";

  GitHubUrl result{.text = parsed->origin() + '/' + join(parts, "/"), .hosted = is_hosted(parsed->host)};
  result.api = result.hosted ? parsed->scheme + "://api." + parsed->authority() : parsed->origin() + "/api/v3";
  if (parts.size() == 1) {
    result.scope = "orgs/" + parts[0];
  } else {
    result.scope = iequals(parts[0], "enterprises") ? "enterprises/" + parts[1] : "repos/" + join(parts, "/");
  }
  return result;
}

std::vector<std::string> default_labels() {
  return {"self-hosted", std::string(platform().name), std::string(architecture())};
}

Registration parse_jit_config(std::string_view encoded) {
  const Json encoded_files = try_parse_json(base64_decode(encoded).value_or("")).value_or(Json());
  if (!encoded_files.is_object()) refuse_jit_config("it is not base64 of a JSON object");
  StringMap files;
  for (const auto& [name, content] : encoded_files.items())
    files[name] = base64_decode(json_text(content)).value_or("");
  try {
    Registration registration = parse_runner_files(files);
    registration.ephemeral = true;
    return registration;
  } catch (const Error& error) {
    refuse_jit_config(error.what());
  }
}

}  // namespace harrier::protocol
