#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace harrier {

void throw_errno(std::string_view attempt) {
  const int code = errno;
  throw Error("cannot {}: {}", attempt, std::generic_category().message(code));
}

}  // namespace harrier
