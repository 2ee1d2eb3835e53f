#pragma once

namespace harrier {

/// While it exists, C libraries on this thread take text and file names as UTF-8.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  ~Utf8Locale();

 private:
  /// Not every system needs these.
  [[maybe_unused]] void* utf8_;
  [[maybe_unused]] void* previous_;
};

}  // namespace harrier
