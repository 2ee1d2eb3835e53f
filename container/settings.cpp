#include "container/settings.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "container/names.hpp"

namespace harrier::container {

void add_rewrite(std::string_view rule, Settings& settings) {
  const auto halves = split_once(rule, "=");
  if (!halves) throw UsageError("'{}' is no rewrite of an image; write FROM=TO", rule);
  add_rewrite(halves->first, halves->second, settings);
}

void add_rewrite(std::string_view from, std::string_view to, Settings& settings) {
  from = without_scheme(from);
  to = without_scheme(to);
  const bool is_prefix = from.ends_with('*');
  if (contains(from.substr(0, from.size() - is_prefix), "*") || (contains(to, "*") && !is_prefix))
    throw UsageError("in the rewrite of '{}', a * may stand only at the end of the name, and then in its new one",
                     from);
  try {
    if (!is_prefix) ImageName::parse(from);
    ImageName::parse(replace_all(to, "*", "x"));
  } catch (const Error& error) {
    throw UsageError(std::string(error.what()));
  }
  settings.rewrites[std::string(from)] = to;
}

const std::vector<std::string>& pull_policy_names() {
  static const std::vector<std::string> names{"newer", "always", "missing", "never"};
  return names;
}

PullPolicy parse_pull_policy(std::string_view word) {
  const std::vector<std::string>& names = pull_policy_names();
  const auto found = std::ranges::find(names, to_lower(word));
  if (found == names.end()) throw Error("'{}' is no pull policy; write one of {}.", word, join(names, ", "));
  return static_cast<PullPolicy>(found - names.begin());
}

}  // namespace harrier::container
