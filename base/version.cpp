#include "base/version.hpp"

namespace harrier {

std::string_view harrier_version() {
  return HARRIER_VERSION;
}

}  // namespace harrier
