#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "base/os/files.hpp"

namespace harrier::worker {

/// One file that holds a job's log text, once, until it is stored. Each log is a list of stretches of it.
class LogSpool {
 public:
  /// The part of a log that has not been taken yet.
  class Backlog {
   public:
    std::uint64_t size() const { return size_; }

   private:
    friend class LogSpool;
    struct Extent {
      std::uint64_t offset;
      std::uint64_t size;
    };
    std::deque<Extent> extents_;
    std::uint64_t size_ = 0;
  };

  explicit LogSpool(Fd file) : file_(std::move(file)) {}

  /// Where the next text will go.
  std::uint64_t end() const { return written_ + buffer_.size(); }
  /// Appends the parts. False, with nothing appended, if the disk has failed and memory has taken its share.
  bool append(std::initializer_list<std::string_view> parts);
  /// Adds what was just appended to a backlog, and keeps it until that has been taken.
  void keep_for(Backlog& backlog, std::uint64_t offset, std::uint64_t size);
  std::string read(const Backlog& backlog, std::uint64_t begin, std::size_t size) const;
  /// Takes that many bytes from the front of the backlog.
  void drop(Backlog& backlog, std::uint64_t size);
  /// Why text was last refused; empty if none was.
  const std::string& failure() const { return failure_; }

 private:
  /// Changes by `sign` how much is still wanted of the parts in this stretch.
  void count(std::uint64_t offset, std::uint64_t size, int sign);
  void free_unwanted_parts();

  Fd file_;
  /// The disk gets the file back in parts. For each that it has not, how many of its bytes backlogs hold.
  std::map<std::uint64_t, std::int64_t> wanted_;
  std::uint64_t written_ = 0;
  std::string buffer_;
  std::size_t flush_at_ = 0;
  std::string failure_;
};

}  // namespace harrier::worker
