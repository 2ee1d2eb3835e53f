#include "worker/log/log_spool.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace harrier::worker {
namespace {

constexpr std::size_t write_size = 256 << 10;
/// What is kept while the disk is full: enough for the errors that say so.
constexpr std::size_t most_in_memory = 16 << 20;

}  // namespace

void LogSpool::Backlog::add(std::uint64_t offset, std::uint64_t size) {
  if (!extents_.empty() && extents_.back().offset + extents_.back().size == offset) {
    extents_.back().size += size;
  } else {
    extents_.push_back({offset, size});
  }
  size_ += size;
}

bool LogSpool::append(std::initializer_list<std::string_view> parts) {
  if (buffer_.size() >= std::max(flush_at_, write_size) || buffer_.size() >= most_in_memory) {
    try {
      write_at(file_.get(), written_, buffer_);
      written_ += buffer_.size();
      buffer_.clear();
      flush_at_ = 0;
    } catch (const Error& error) {
      flush_at_ = buffer_.size() + write_size;
      if (buffer_.size() >= most_in_memory) {
        failure_ = error.what();
        return false;
      }
    }
  }
  for (const std::string_view part : parts) buffer_ += part;
  return true;
}

void LogSpool::take(Backlog& backlog, std::size_t limit, std::string& bytes) const {
  while (limit > 0 && !backlog.extents_.empty()) {
    Backlog::Extent& extent = backlog.extents_.front();
    std::size_t size = std::min<std::uint64_t>(extent.size, limit);
    if (extent.offset < written_) {
      size = std::min<std::uint64_t>(size, written_ - extent.offset);
      std::string piece = read_at(file_.get(), extent.offset, size);
      bytes = bytes.empty() ? std::move(piece) : std::move(bytes) + piece;
    } else {
      bytes.append(buffer_, extent.offset - written_, size);
    }
    extent = {extent.offset + size, extent.size - size};
    backlog.size_ -= size;
    limit -= size;
    if (extent.size == 0) backlog.extents_.pop_front();
  }
}

}  // namespace harrier::worker
