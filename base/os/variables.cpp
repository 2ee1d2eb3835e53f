#include "base/os/variables.hpp"

#include <utility>
#include "base/text/unicode.hpp"

namespace harrier {

Variables::Variables(StringMap* variables, const Platform& system)
    : variables_(*variables), ignores_case_(system.ignores_case) {
  if (!ignores_case_) return;
  // Harrier finds this one by its exact name.
  spellings_ = {{"PATH", "PATH"}};
  for (auto& [name, value] : std::exchange(variables_, {})) offer(name, std::move(value));
}

std::string Variables::spelling_of(std::string_view name) {
  return ignores_case_ ? spellings_.try_emplace(to_upper_unicode(name), name).first->second : std::string(name);
}

std::string& Variables::operator[](std::string_view name) {
  return variables_[spelling_of(name)];
}

void Variables::offer(std::string_view name, std::string value) {
  variables_.try_emplace(spelling_of(name), std::move(value));
}

void Variables::erase(std::string_view name) {
  variables_.erase(spelling_of(name));
}

std::string variable_in(const StringMap& variables, std::string_view name, const Platform& system) {
  if (!system.ignores_case) return value_or_empty(variables, name);
  const std::string wanted = to_upper_unicode(name);
  for (const auto& [each, value] : variables) {
    if (to_upper_unicode(each) == wanted) return value;
  }
  return {};
}

}  // namespace harrier
