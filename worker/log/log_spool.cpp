#include "worker/log/log_spool.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/os/disks.hpp"

namespace harrier::worker {
namespace {

constexpr std::size_t write_size = 256 << 10;
constexpr std::uint64_t spool_part_size = 1 << 20;
/// What is kept while the disk is full: enough for the errors that say so.
constexpr std::size_t most_in_memory = 16 << 20;

}  // namespace

void LogSpool::keep_for(Backlog& backlog, std::uint64_t offset, std::uint64_t size) {
  std::deque<Backlog::Extent>& extents = backlog.extents_;
  if (!extents.empty() && extents.back().offset + extents.back().size == offset) {
    extents.back().size += size;
  } else {
    extents.push_back({offset, size});
  }
  backlog.size_ += size;
  count(offset, size, 1);
}

void LogSpool::count(std::uint64_t offset, std::uint64_t size, int sign) {
  for (std::uint64_t share = 0; size != 0; offset += share, size -= share) {
    share = std::min(size, spool_part_size - offset % spool_part_size);
    wanted_[offset / spool_part_size] += sign * static_cast<std::int64_t>(share);
  }
}

void LogSpool::free_unwanted_parts() {
  std::erase_if(wanted_, [this](const auto& part) {
    const std::uint64_t offset = part.first * spool_part_size;
    const bool is_done = part.second == 0 && offset + spool_part_size <= written_;
    if (is_done) free_part_of_file(file_.get(), offset, spool_part_size);
    return is_done;
  });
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

std::string LogSpool::read(const Backlog& backlog, std::uint64_t begin, std::size_t size) const {
  std::string bytes;
  for (const Backlog::Extent& extent : backlog.extents_) {
    if (bytes.size() == size) break;
    const std::uint64_t skipped = std::min(begin, extent.size);
    begin -= skipped;
    const std::uint64_t first = extent.offset + skipped;
    const std::uint64_t last = first + std::min<std::uint64_t>(extent.size - skipped, size - bytes.size());
    const std::uint64_t in_memory = std::clamp(written_, first, last);
    if (first < in_memory) {
      std::string piece = read_at(file_.get(), first, in_memory - first);
      bytes = bytes.empty() ? std::move(piece) : std::move(bytes) + piece;
    }
    if (in_memory < last) bytes.append(buffer_, in_memory - written_, last - in_memory);
  }
  return bytes;
}

void LogSpool::drop(Backlog& backlog, std::uint64_t size) {
  backlog.size_ -= size;
  while (size > 0) {
    Backlog::Extent& extent = backlog.extents_.front();
    const std::uint64_t share = std::min(extent.size, size);
    count(extent.offset, share, -1);
    extent = {extent.offset + share, extent.size - share};
    size -= share;
    if (extent.size == 0) backlog.extents_.pop_front();
  }
  free_unwanted_parts();
}

}  // namespace harrier::worker
