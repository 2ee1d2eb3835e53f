#include "protocol/runner/runner_version.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text/json.hpp"

namespace harrier::protocol {
namespace {

constexpr std::string_view release_attempt = "look up the newest runner release";

std::array<std::int64_t, 3> numbers_in_version(std::string_view version) {
  std::array<std::int64_t, 3> numbers{};
  const std::vector<std::string_view> parts = split(version, '.');
  for (std::size_t at = 0; at < std::min(parts.size(), numbers.size()); ++at)
    numbers.at(at) = parse_integer(parts[at]).value_or(0);
  return numbers;
}

Task<Json> read_rest(ServiceClient client, std::string url) {
  HttpRequest request{.url = std::move(url),
                      .headers = {{"Accept", "application/vnd.github+json"}},
                      .timeout = std::chrono::seconds(20),
                      .follow_redirects = true};
  const HttpResponse reply = co_await client.call(std::move(request), std::string(release_attempt));
  co_return try_parse_json(reply.body).value_or(Json());
}

Task<std::string> newest_download(Connection connection, GitHubUrl url, AdminToken token) {
  const std::string access_token = co_await access_token_of(connection, url, std::move(token));
  const ServiceClient client(connection, fixed_credential("Bearer " + access_token));
  const Json downloads = co_await read_rest(client, fmt::format("{}/{}/actions/runners/downloads", url.api, url.scope));
  std::string newest;
  for (const Json& download : downloads) {
    // As in actions-runner-linux-x64-2.338.2.tar.gz.
    const std::string name = json_string(download, "filename");
    const std::string version = replace_all(name.substr(name.rfind('-') + 1), ".tar.gz", "");
    if (is_version_number(version)) newest = newer_version(version, newest);
  }
  if (newest.empty()) throw unusable_reply(release_attempt);
  co_return newest;
}

}  // namespace

bool is_version_number(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  return parts.size() == 3 && std::ranges::all_of(parts, [](std::string_view part) {
           return !part.empty() && part.size() < 10 && part.find_first_not_of("0123456789") == std::string_view::npos;
         });
}

bool is_older_version(std::string_view left, std::string_view right) {
  return numbers_in_version(left) < numbers_in_version(right);
}

std::string newer_version(std::string_view left, std::string_view right) {
  return std::string(is_older_version(left, right) ? right : left);
}

Task<std::string> look_up_newest_release(Connection connection, GitHubUrl url, std::optional<AdminToken> token) {
  if (token && token->kind != AdminToken::Kind::runner_token) {
    try {
      std::string offered = co_await newest_download(connection, url, *token);
      co_return offered;
    } catch (const ServiceError& error) {
      log_warning("{}; asking for the newest published release instead", error.what());
    }
  }
  const ServiceClient anybody(connection, nullptr);
  const Json release = co_await read_rest(anybody, url.api + "/repos/actions/runner/releases/latest");
  std::string tag = json_string(release, "tag_name");
  if (tag.starts_with('v')) tag.erase(0, 1);
  if (!is_version_number(tag)) throw unusable_reply(release_attempt);
  co_return tag;
}

}  // namespace harrier::protocol
