#pragma once

#include <span>

#include "base/os/windows/win32.hpp"

namespace harrier {

/// One operation on a pipe, which is cancelled if it has not ended with this object. Its buffer must outlive it.
class PipeTransfer {
 public:
  explicit PipeTransfer(HANDLE pipe);
  PipeTransfer(const PipeTransfer&) = delete;
  ~PipeTransfer();

  /// Each starts the operation. To read into an empty buffer waits for a byte, and leaves it there.
  void read(std::span<char> buffer);
  void write(std::string_view bytes);
  void await_client();

  Task<> wait() const;
  /// Blocks, unless wait() has ended. The number of bytes, or nothing if the peer is gone. Throws Error.
  std::optional<std::size_t> finish();
  /// The same, but a peer that is gone is an Error too.
  std::size_t finish_write();

 private:
  void note_start(bool has_ended);

  HANDLE pipe_;
  Fd event_;
  OVERLAPPED state_{};
  DWORD error_ = ERROR_SUCCESS;
  bool is_pending_ = false;
};

}  // namespace harrier
