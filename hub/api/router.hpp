#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/net/http_server.hpp"
#include "base/text/json_fwd.hpp"

namespace harrier::hub {

/// A request that has found its route.
struct Call {
  Exchange* exchange = nullptr;
  /// What the route's `{names}` matched, decoded.
  StringMap parts;
  IgnoreCaseMap<std::string> parameters;
  /// Empty for a route that reads the body itself.
  std::string body;

  const std::string& part(std::string_view name) const { return parts.find(name)->second; }
  std::string query(std::string_view name) const { return value_or_empty(parameters, name); }
  std::string header(std::string_view name) const { return value_or_empty(exchange->request().headers, name); }
  /// What follows `scheme` in the Authorization header; empty if it names another.
  std::string credential(std::string_view scheme) const;
  /// A token in any of the forms that GitHub's REST API and git take: Bearer, token, or the password of Basic.
  std::string api_token() const;
  /// The hub as this client reaches it: "https://host:port".
  std::string origin() const;
  /// The body. Refuses one that is not a JSON object, or does not say that it is JSON.
  Json json() const;
};

Reply json_reply(const Json& body, int status = 200);
/// In the form of the pipelines service.
Reply list_reply(const Json& items);
Reply empty_reply(int status);
/// In the form of GitHub's REST API.
Refusal rest_refusal(int status, const std::string& message);
/// `type` is the exception's class, which is what runners go by.
Refusal pipelines_refusal(int status, std::string_view type, const std::string& message);
Refusal twirp_refusal(int status, const std::string& message);

/// Finds the handler of a request. A pattern's segments are literal, ignoring case, or `{name}`; a last `{name...}`
/// takes all the rest.
class Router {
 public:
  static constexpr std::size_t max_body_bytes = 8 << 20;

  /// For a handler that answers at once from the whole body.
  template <typename Service>
  void add(std::string_view method, std::string_view pattern, std::shared_ptr<Service> service,
           Reply (Service::*handler)(const Call&)) {
    add_route(method, pattern, std::bind_front(handler, std::move(service)), nullptr);
  }

  /// For a handler that reads the body and answers by itself.
  template <typename Service>
  void add(std::string_view method, std::string_view pattern, std::shared_ptr<Service> service,
           Task<> (Service::*handler)(Call*)) {
    add_route(method, pattern, nullptr, std::bind_front(handler, std::move(service)));
  }

  Task<> handle(Exchange* exchange) const;

 private:
  struct Route {
    std::string method;
    std::vector<std::string> segments;
    std::function<Reply(const Call&)> answer;
    std::function<Task<>(Call*)> conduct;
  };

  void add_route(std::string_view method, std::string_view pattern, std::function<Reply(const Call&)> answer,
                 std::function<Task<>(Call*)> conduct);
  const Route& find(const RequestHead& request, StringMap& parts) const;

  std::vector<Route> routes_;
};

}  // namespace harrier::hub
