#pragma once

#include <limits>

#include "base/error.hpp"
#include "base/os/messages.hpp"
#include "link/supervisor.hpp"

namespace harrier::supervisor {

/// Reads a worker's request piece by piece. It is not trusted: whatever is missing or out of range is an Error.
class Request {
 public:
  Request(Message message, link::Remarks to_worker) : remarks(std::move(to_worker)), message_(std::move(message)) {}

  bool has_words() const { return next_word_ < message_.words.size(); }

  std::string word() {
    if (!has_words()) throw Error("the request lacks a word");
    return std::move(message_.words[next_word_++]);
  }

  template <typename Number>
  Number number(Number least = std::numeric_limits<Number>::min(), Number most = std::numeric_limits<Number>::max()) {
    const std::optional<std::int64_t> value = parse_integer(word());
    if (!value || std::cmp_less(*value, least) || std::cmp_greater(*value, most))
      throw Error("the request lacks a number from {} to {}", least, most);
    return static_cast<Number>(*value);
  }

  bool flag() { return number<int>(0, 1) == 1; }

  Fd file() {
    if (next_file_ == message_.files.size()) throw Error("the request lacks a file");
    return std::move(message_.files[next_file_++]);
  }

  const link::Remarks remarks;

 private:
  Message message_;
  std::size_t next_word_ = 0;
  std::size_t next_file_ = 0;
};

}  // namespace harrier::supervisor
