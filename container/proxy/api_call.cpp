#include "container/proxy/api_call.hpp"

#include "base/net/url.hpp"
#include "base/text/encoding.hpp"
#include "base/text/json.hpp"

namespace harrier::container {

ApiCall::ApiCall(const HttpHead& head, std::string_view text) : head_(head), lines_(split_list(text, "\r\n")) {
  protocol_ = lines_.at(0).substr(lines_.at(0).rfind(' ') + 1);
  lines_.erase(lines_.begin());
  drop_field("Connection");
  std::string_view target = head.target;
  if (const auto url = split_once(target, "://"); url && !target.starts_with('/'))
    target = url->second.substr(std::min(url->second.find('/'), url->second.size()));
  const auto [path, query] = split_once(target, "?").value_or(std::pair(target, ""));
  parts_ = split_list(path, "/");
  query_ = split_list(query, "&");
  if (const std::string first = part(0); first.size() > 1 && first[0] == 'v' && first[1] >= '0' && first[1] <= '9') {
    version_ = '/' + parts_[0];
    parts_.erase(parts_.begin());
  }
}

bool ApiCall::is(std::string_view pattern) const {
  const std::vector<std::string> words = split_list(pattern, " /");
  if (words[0] != "*" && words[0] != method()) return false;
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (words[at] == "**") return true;
    if (at > parts_.size() || (words[at] != "*" && words[at] != part(at - 1))) return false;
  }
  return words.size() == parts_.size() + 1;
}

std::string ApiCall::part(std::size_t index) const {
  return index < parts_.size() ? percent_decode(parts_[index]) : "";
}

void ApiCall::set_part(std::size_t index, std::string_view text) {
  parts_.at(index) = percent_encode(text);
}

std::string ApiCall::parameter(std::string_view name) const {
  return value_or_empty(decode_query(join(query_, "&")), name);
}

void ApiCall::set_parameter(std::string_view name, std::string_view value) {
  std::erase_if(query_, [name](const std::string& pair) { return decode_query(pair).contains(name); });
  if (!value.empty()) query_.push_back(fmt::format("{}={}", name, percent_encode(value)));
}

Filters ApiCall::filters() const {
  Filters filters;
  const std::string text = parameter("filters");
  if (text.empty()) return filters;
  const Json asked = parse_json(text, "the request's filters");
  for (const auto& filter : asked.items()) {
    // Clients send a list, or the keys of an object.
    for (const auto& value : filter.value().items())
      filters[filter.key()].push_back(filter.value().is_object() ? value.key() : json_text(value.value()));
  }
  return filters;
}

void ApiCall::set_filters(const Filters& filters) {
  Json sent = Json::object();
  for (const auto& [name, values] : filters) {
    for (const std::string& value : values) sent[name][value] = true;
  }
  set_parameter("filters", sent.empty() ? "" : dump_json(sent));
}

void ApiCall::drop_field(std::string_view name) {
  std::erase_if(lines_, [name](const std::string& line) { return iequals(line.substr(0, line.find(':')), name); });
}

std::string ApiCall::target() const {
  return fmt::format("{}/{}{}{}", version_, join(parts_, "/"), query_.empty() ? "" : "?", join(query_, "&"));
}

std::string ApiCall::last_head() const {
  std::string text = fmt::format("{} {} {}\r\n", method(), target(), protocol_);
  for (const std::string& line : lines_) text += line + "\r\n";
  return text + (field("Upgrade").empty() ? "Connection: close\r\n\r\n" : "Connection: Upgrade, close\r\n\r\n");
}

}  // namespace harrier::container
