#include "base/net/url.hpp"

#include <curl/curl.h>

#include <memory>

#include "base/error.hpp"
#include "base/text/encoding.hpp"

namespace harrier {
namespace {

class UrlHandle {
 public:
  bool set(std::string_view text) {
    return text.find('\0') == std::string_view::npos &&
           curl_url_set(handle_.get(), CURLUPART_URL, std::string(text).c_str(), CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK;
  }

  std::string get(CURLUPart part) const {
    char* text = nullptr;
    if (curl_url_get(handle_.get(), part, &text, 0) != CURLUE_OK) return {};
    std::string copy(text);
    curl_free(text);
    return copy;
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

std::string decode_form_text(std::string_view text) {
  return percent_decode(replace_all(text, "+", " "));
}

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  UrlHandle handle;
  if (!contains(text, "://") || !handle.set(text)) return std::nullopt;
  return Url{.scheme = to_lower(handle.get(CURLUPART_SCHEME)),
             .user = percent_decode(handle.get(CURLUPART_USER)),
             .password = percent_decode(handle.get(CURLUPART_PASSWORD)),
             .host = to_lower(handle.get(CURLUPART_HOST)),
             .port = handle.get(CURLUPART_PORT),
             .path = handle.get(CURLUPART_PATH),
             .query = handle.get(CURLUPART_QUERY)};
}

std::string Url::authority() const {
  return port.empty() ? host : host + ':' + port;
}

std::string Url::origin() const {
  return scheme + "://" + authority();
}

std::string Url::effective_port() const {
  if (!port.empty()) return port;
  return scheme == "https" || scheme == "wss" ? "443" : "80";
}

std::string encode_query(const QueryPairs& pairs) {
  std::string query;
  for (const auto& [name, value] : pairs) {
    if (!query.empty()) query += '&';
    query += percent_encode(name) + '=' + percent_encode(value);
  }
  return query;
}

IgnoreCaseMap<std::string> decode_query(std::string_view query) {
  IgnoreCaseMap<std::string> values;
  for (const std::string_view pair : split(query, '&')) {
    const auto [name, value] = split_once(pair, "=").value_or(std::pair(pair, std::string_view()));
    if (!name.empty()) values[decode_form_text(name)] = decode_form_text(value);
  }
  return values;
}

std::string with_query(std::string_view url, const QueryPairs& pairs) {
  if (pairs.empty()) return std::string(url);
  return fmt::format("{}{}{}", url, contains(url, "?") ? '&' : '?', encode_query(pairs));
}

std::string join_url(std::string_view base, std::string_view path) {
  while (base.ends_with('/')) base.remove_suffix(1);
  while (path.starts_with('/')) path.remove_prefix(1);
  return fmt::format("{}/{}", base, path);
}

std::string resolve_url(std::string_view base, std::string_view reference) {
  UrlHandle handle;
  if (!handle.set(base) || !handle.set(reference)) throw Error("'{}' is not a usable URL", printable_url(base));
  return handle.get(CURLUPART_URL);
}

std::string printable_url(std::string_view url) {
  if (const std::optional<Url> parsed = Url::parse(url)) return parsed->origin() + parsed->path;
  // A password may be why it cannot be parsed.
  url.remove_prefix(url.rfind('@') + 1);
  return std::string(url.substr(0, url.find('?')));
}

}  // namespace harrier
