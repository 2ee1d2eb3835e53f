#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace harrier {

/// A failure whose text is fit to show: it names the cause and, where there is one, the fix.
/// Cancellation is never an Error, so `catch (const Error&)` lets it pass.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}

  template <typename First, typename... Rest>
  Error(fmt::format_string<First, Rest...> format, First&& first, Rest&&... rest)
      : std::runtime_error(fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...)) {}
};

/// The user's command line or file is wrong. Commands exit with 2 on it.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Throws an Error that reads "cannot <attempt>: <errno's text>".
[[noreturn]] void throw_errno(std::string_view attempt);

}  // namespace harrier
