#include "worker/log/log_copy.hpp"

#include "base/error.hpp"

namespace harrier::worker {

void LogCopy::add(std::string_view timestamp, std::string_view text) {
  constexpr std::size_t most_pending = 256 << 10;
  if (!file_) return;
  if (pending_.empty()) added_.notify_all();
  pending_.append(timestamp).append(text).push_back('\n');
  if (pending_.size() > most_pending) flush();
}

void LogCopy::flush() {
  try {
    const bool fits = pending_.size() <= room_;
    if (file_) write_all(file_.get(), fits ? pending_ : "The host's copy of this log ends here (disk.logs_limit).\n");
    room_ -= pending_.size();
    if (!fits) file_.close();
  } catch (const Error&) {
    file_.close();
  }
  pending_.clear();
}

Task<> LogCopy::run() {
  while (file_) {
    while (pending_.empty()) co_await added_.wait();
    co_await sleep_for(std::chrono::milliseconds(100));
    flush();
  }
}

}  // namespace harrier::worker
