#include "base/os/utf8_locale.hpp"

#include <locale.h>

namespace harrier {

Utf8Locale::Utf8Locale()
    : utf8_(::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), previous_(::uselocale(static_cast<locale_t>(utf8_))) {}

Utf8Locale::~Utf8Locale() {
  ::uselocale(static_cast<locale_t>(previous_));
  if (utf8_ != nullptr) ::freelocale(static_cast<locale_t>(utf8_));
}

}  // namespace harrier
