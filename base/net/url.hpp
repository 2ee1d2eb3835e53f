#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text/text.hpp"

namespace harrier {

struct Url {
  std::string scheme;  ///< In lower case.
  std::string user;    ///< Decoded, as is the password.
  std::string password;
  std::string host;  ///< In lower case; an IPv6 address keeps its brackets.
  std::string port;  ///< Empty if the URL names none.
  std::string path;  ///< Still encoded, as is the query; never empty.
  std::string query;

  static std::optional<Url> parse(std::string_view text);
  /// host[:port]
  std::string authority() const;
  /// scheme://host[:port]
  std::string origin() const;
  /// The port, or the scheme's usual one.
  std::string effective_port() const;
};

using QueryPairs = std::vector<std::pair<std::string, std::string>>;

/// `a=1&b=2`, encoded; the form of an `application/x-www-form-urlencoded` body too.
std::string encode_query(const QueryPairs& pairs);
IgnoreCaseMap<std::string> decode_query(std::string_view query);
std::string with_query(std::string_view url, const QueryPairs& pairs);
/// Exactly one slash between the two.
std::string join_url(std::string_view base, std::string_view path);
/// RFC 3986 resolution: a base that does not end in a slash loses its last segment.
std::string resolve_url(std::string_view base, std::string_view reference);
/// With no credentials and no query, which may be a signature: fit for a log.
std::string printable_url(std::string_view url);

}  // namespace harrier
