#include "worker/log/line_splitter.hpp"

#include <algorithm>
#include <utility>

#include "base/text/text.hpp"
#include "base/text/unicode.hpp"

namespace harrier::worker {

LineSplitter::LineSplitter(const Masker* masker, std::function<void(std::string_view)> on_line,
                           std::size_t longest_line)
    : masker_(masker), on_line_(std::move(on_line)), longest_line_(longest_line) {}

void LineSplitter::add(std::string_view bytes) {
  // Each is looked for again only once it has been passed, so a chunk full of the other stays linear.
  std::size_t line_feed = bytes.find('\n');
  std::size_t carriage_return = bytes.find('\r');
  std::size_t begin = 0;
  for (std::size_t end = 0; (end = std::min(line_feed, carriage_return)) != std::string_view::npos; begin = end + 1) {
    const bool is_line_feed = end == line_feed;
    (is_line_feed ? line_feed : carriage_return) = bytes.find(bytes[end], end + 1);
    if (std::exchange(after_carriage_return_, !is_line_feed) && is_line_feed && end == begin) continue;
    const std::string_view line = bytes.substr(begin, end - begin);
    emit(unfinished_.empty() ? line : unfinished_.append(line));
    unfinished_.clear();
  }
  if (begin == bytes.size()) return;
  after_carriage_return_ = false;
  unfinished_ += bytes.substr(begin);
  if (unfinished_.size() <= longest_line_) return;
  const std::size_t cut = masker_->safe_cut(unfinished_);
  if (cut > 0) emit(std::string_view(unfinished_).substr(0, cut));
  unfinished_.erase(0, cut);
}

void LineSplitter::finish() {
  if (!unfinished_.empty()) emit(std::exchange(unfinished_, {}));
}

void LineSplitter::emit(std::string_view line) {
  if (std::exchange(at_start_, false)) line = strip_bom(line);
  if (is_valid_utf8(line)) return on_line_(line);
  on_line_(repair_utf8(line));
}

}  // namespace harrier::worker
