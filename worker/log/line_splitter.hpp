#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "worker/log/masker.hpp"

namespace harrier::worker {

/// Cuts a stream into lines of valid UTF-8. LF, CRLF and a lone CR each end one.
class LineSplitter {
 public:
  static constexpr std::size_t default_longest_line = 16 << 20;

  /// A line that grows past `longest_line` comes in pieces, none of which ends inside a secret.
  LineSplitter(const Masker* masker, std::function<void(std::string_view)> on_line,
               std::size_t longest_line = default_longest_line);

  void add(std::string_view bytes);
  /// Passes on a last line that has no end.
  void finish();

 private:
  void emit(std::string_view line);

  const Masker* masker_;
  std::function<void(std::string_view)> on_line_;
  std::size_t longest_line_;
  std::string unfinished_;
  bool after_carriage_return_ = false;
  bool at_start_ = true;
};

}  // namespace harrier::worker
