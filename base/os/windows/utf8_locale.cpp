#include "base/os/utf8_locale.hpp"

#include <clocale>

namespace harrier {

// Nothing in Harrier wants another, so the whole process keeps it.
Utf8Locale::Utf8Locale() : utf8_(nullptr), previous_(nullptr) {
  [[maybe_unused]] static const char* const once = std::setlocale(LC_CTYPE, ".UTF8");
}

Utf8Locale::~Utf8Locale() = default;

}  // namespace harrier
