#pragma once

#include <map>
#include <optional>
#include <vector>

#include "container/engine/http_parser.hpp"

namespace harrier::container {

/// The values of each of a list's filters.
using Filters = std::map<std::string, std::vector<std::string>>;

/// The head of a request to the engine, in a form to read and change. What is not changed keeps its spelling.
class ApiCall {
 public:
  /// `text` is the head as it came.
  ApiCall(const HttpHead& head, std::string_view text);

  /// As in "GET containers/*/json", where `*` is any one part of the path. A method of `*` is any, and a last part of
  /// `**` is all the rest, if there is any.
  bool is(std::string_view pattern) const;
  /// Of the path after the version; empty if there is none.
  std::string part(std::size_t index) const;
  void set_part(std::size_t index, std::string_view text);

  std::string parameter(std::string_view name) const;
  /// An empty value removes it.
  void set_parameter(std::string_view name, std::string_view value);
  /// Throws Error.
  Filters filters() const;
  void set_filters(const Filters& filters);

  std::string field(std::string_view name) const { return value_or_empty(head_.fields, name); }
  void drop_field(std::string_view name);

  const std::string& method() const { return head_.method; }
  /// As in "/v1.41", or empty.
  const std::string& version() const { return version_; }
  std::string target() const;
  /// It asks the engine to take no further request on the connection, which the proxy would not see.
  std::string last_head() const;

 private:
  HttpHead head_;
  std::string protocol_;
  std::string version_;
  std::vector<std::string> parts_;
  std::vector<std::string> query_;
  std::vector<std::string> lines_;
};

}  // namespace harrier::container
