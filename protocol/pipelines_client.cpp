#include "protocol/pipelines_client.hpp"

#include "base/crypto/crypto.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::protocol {
namespace {

std::vector<std::int64_t> version_numbers(std::string_view version) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : split(version, '.')) numbers.push_back(parse_integer(part).value_or(0));
  return numbers;
}

/// A placeholder with no value loses its segment.
std::string fill_route(std::string_view pattern, const IgnoreCaseMap<std::string>& route) {
  std::vector<std::string> segments;
  for (std::string& segment : split_list(pattern, "/")) {
    if (segment.starts_with('{') && segment.ends_with('}')) {
      segment = percent_encode(value_or_empty(route, replace_all(segment.substr(1, segment.size() - 2), "*", "")));
    }
    if (!segment.empty()) segments.push_back(std::move(segment));
  }
  return join(segments, "/");
}

}  // namespace

PipelinesClient::PipelinesClient(Connection connection, std::shared_ptr<Credential> credential, std::string base_url)
    : ServiceClient(std::move(connection), std::move(credential)),
      base_url_(std::move(base_url)),
      correlation_id_(make_uuid()) {}

Task<> PipelinesClient::locate(RetryPolicy policy) {
  if (!locations_.empty()) co_return;
  HttpRequest query = json_request(
      "GET", join_url(base_url_, "_apis/connectionData?connectOptions=1&lastChangeId=-1&lastChangeId64=-1"), {});
  query.headers.emplace_back("X-TFS-FedAuthRedirect", "Suppress");
  query.headers.emplace_back("X-TFS-Session", correlation_id_);
  query.headers.emplace_back("X-VSS-E2EID", make_uuid());
  const Json reply = co_await call_json(std::move(query), "reach the Actions service", policy, "locationServiceData");
  for (const Json& definition : json_array(json_member(reply, "locationServiceData"), "serviceDefinitions")) {
    Location location{json_string(definition, "relativePath"), json_string(definition, "maxVersion"),
                      json_integer(definition, "resourceVersion")};
    location.path = replace_all(location.path, "{area}", json_string(definition, "serviceType"));
    location.path = replace_all(location.path, "{resource}", json_string(definition, "displayName"));
    if (location.resource_version > 0) locations_[json_string(definition, "identifier")] = std::move(location);
  }
}

HttpRequest PipelinesClient::request(std::string method, const Resource& resource,
                                     const IgnoreCaseMap<std::string>& route, const QueryPairs& query,
                                     const Json& body) const {
  const auto found = locations_.find(resource.location);
  if (found == locations_.end()) {
    throw ServiceError(ServiceError::Kind::rejected,
                       fmt::format("the Actions service at {} lacks the resource {}", base_url_, resource.location));
  }
  const Location& location = found->second;
  const bool capped =
      !location.max_version.empty() && version_numbers(location.max_version) < version_numbers(resource.version);
  const std::string version = capped ? fmt::format("; api-version={}-preview", location.max_version)
                                     : fmt::format("; api-version={}-preview.{}", resource.version,
                                                   std::min<std::int64_t>(resource.preview, location.resource_version));

  HttpRequest result =
      json_request(std::move(method), with_query(join_url(base_url_, fill_route(location.path, route)), query), body);
  for (auto& [name, media_type] : result.headers) media_type += version;
  result.headers.emplace_back("X-TFS-FedAuthRedirect", "Suppress");
  result.headers.emplace_back("X-TFS-Session", correlation_id_);
  result.headers.emplace_back("X-VSS-E2EID", make_uuid());
  return result;
}

}  // namespace harrier::protocol
