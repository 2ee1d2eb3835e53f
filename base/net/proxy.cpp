#include "base/net/proxy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/asio/ip/address.hpp>

#include "base/text/encoding.hpp"

namespace harrier {
namespace {

std::string read_variable(const StringMap& environment, std::string_view name) {
  const std::string lower = value_or_empty(environment, name);
  return std::string(trim(lower.empty() ? value_or_empty(environment, to_upper(name)) : lower));
}

std::string with_scheme(const std::string& proxy) {
  const std::size_t end_of_scheme = proxy.find("://");
  return proxy.empty() || (end_of_scheme != std::string::npos && end_of_scheme == proxy.find(':')) ? proxy
                                                                                                   : "http://" + proxy;
}

/// 4 or 16 bytes; empty for a name.
std::string address_bytes(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  boost::system::error_code error;
  const boost::asio::ip::address address = boost::asio::ip::make_address(std::string(host), error);
  if (error || contains(host, "%")) return {};
  const auto as_text = [](const auto& bytes) { return std::string(bytes.begin(), bytes.end()); };
  return address.is_v4() ? as_text(address.to_v4().to_bytes()) : as_text(address.to_v6().to_bytes());
}

bool in_range(std::string_view host, std::string_view range) {
  const auto [network_text, bits_text] = split_once(range, "/").value_or(std::pair(range, std::string_view("128")));
  const std::string address = address_bytes(host);
  const std::string network = address_bytes(network_text);
  const std::int64_t bits = parse_integer(bits_text).value_or(-1);
  if (address.empty() || address.size() != network.size() || bits < 0) return false;
  for (std::int64_t bit = 0; bit < bits && bit / 8 < std::ssize(address); ++bit) {
    if (((address[bit / 8] ^ network[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool bypasses(const Url& target, std::string_view entry) {
  if (entry == "*" || in_range(target.host, entry)) return true;
  if (const std::size_t colon = entry.rfind(':'); colon != std::string_view::npos && !entry.ends_with(']')) {
    if (entry.substr(colon + 1) != target.effective_port()) return false;
    entry = entry.substr(0, colon);
  }
  if (entry.starts_with('.')) return iends_with(target.host, entry);
  return iequals(target.host, entry) || iends_with(target.host, '.' + std::string(entry));
}

}  // namespace

ProxyAddress ProxyAddress::parse(std::string_view text) {
  const auto [scheme, rest] = split_once(text, "://").value_or(std::pair(std::string_view(), text));
  const std::size_t at = rest.rfind('@');
  if (at == std::string_view::npos) return {.url = std::string(text)};
  const std::string_view login = rest.substr(0, at);
  const auto [user, password] = split_once(login, ":").value_or(std::pair(login, std::string_view()));
  return {fmt::format("{}://{}", scheme, rest.substr(at + 1)), std::string(user), std::string(password)};
}

std::string ProxyAddress::url_with_port() const {
  const std::optional<Url> parsed = Url::parse(url);
  if (!parsed || !parsed->scheme.starts_with("http")) return url;
  return fmt::format("{}://{}:{}", parsed->scheme, parsed->host, parsed->effective_port());
}

ProxySettings ProxySettings::from_environment(const StringMap& environment) {
  return {.http = with_scheme(read_variable(environment, "http_proxy")),
          .https = with_scheme(read_variable(environment, "https_proxy")),
          .bypass = read_variable(environment, "no_proxy")};
}

std::string ProxySettings::proxy_for(const Url& target) const {
  const std::vector<std::string> entries = split_list(bypass);
  if (target.host == "localhost" || in_range(target.host, "127.0.0.0/8") || in_range(target.host, "::1") ||
      std::any_of(entries.begin(), entries.end(), [&](const std::string& entry) { return bypasses(target, entry); })) {
    return {};
  }
  return target.scheme == "https" || target.scheme == "wss" ? https : http;
}

void ProxySettings::export_to(StringMap& environment) const {
  for (const auto& [name, value] :
       {std::pair("http_proxy", &http), std::pair("https_proxy", &https), std::pair("no_proxy", &bypass)}) {
    if (!value->empty()) environment[name] = environment[to_upper(name)] = *value;
  }
}

std::vector<std::string> ProxySettings::passwords() const {
  std::vector<std::string> found;
  for (const std::string* proxy : {&http, &https}) {
    const std::string password = ProxyAddress::parse(*proxy).password;
    if (!password.empty()) found.insert(found.end(), {password, percent_decode(password)});
  }
  return found;
}

}  // namespace harrier
