#pragma once

namespace harrier {

/// While it exists, C libraries on this thread take text and file names as UTF-8.
class Utf8Locale {
 public:
  Utf8Locale();
  Utf8Locale(const Utf8Locale&) = delete;
  ~Utf8Locale();

 private:
  void* utf8_;
  void* previous_;
};

}  // namespace harrier
