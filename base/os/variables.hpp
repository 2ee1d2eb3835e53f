#pragma once

#include <map>

#include "base/os/platform.hpp"
#include "base/text/text.hpp"

namespace harrier {

/// Changes an environment by the system's rules. Where names ignore letter case, each keeps its first spelling.
class Variables {
 public:
  /// Of names that are one to the system, it keeps the first. Nothing else may add to `variables` while this is in use.
  explicit Variables(StringMap* variables, const Platform& system = platform());

  std::string& operator[](std::string_view name);
  /// Unless it is set.
  void offer(std::string_view name, std::string value);
  void erase(std::string_view name);

 private:
  std::string spelling_of(std::string_view name);

  StringMap& variables_;
  bool ignores_case_;
  /// By the name in capitals.
  StringMap spellings_;
};

/// Empty if it is unset.
std::string variable_in(const StringMap& variables, std::string_view name, const Platform& system = platform());

}  // namespace harrier
