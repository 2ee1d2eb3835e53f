#include "base/os/descriptors.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/os/windows/pipes.hpp"

namespace harrier {
namespace {

constexpr std::size_t largest_transfer = 1 << 30;

BY_HANDLE_FILE_INFORMATION facts_of_file(int fd) {
  BY_HANDLE_FILE_INFORMATION facts{};
  require(::GetFileInformationByHandle(handle_of(fd), &facts), "examine a file");
  return facts;
}

/// Windows moves the position with each transfer, even one that names its own place.
class KeptPosition {
 public:
  explicit KeptPosition(int fd) : file_(handle_of(fd)) { ::SetFilePointerEx(file_, {}, &position_, FILE_CURRENT); }
  KeptPosition(const KeptPosition&) = delete;
  ~KeptPosition() { ::SetFilePointerEx(file_, position_, nullptr, FILE_BEGIN); }

 private:
  HANDLE file_;
  LARGE_INTEGER position_{};
};

OVERLAPPED at_offset(std::uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return place;
}

}  // namespace

void Fd::close() {
  if (fd_ >= 0) ::CloseHandle(handle_of(release()));
}

Fd Fd::duplicate() const {
  Fd copy = copy_of_descriptor(fd_);
  require(static_cast<bool>(copy), "copy a descriptor");
  return copy;
}

Fd copy_of_descriptor(int number) {
  HANDLE copy = nullptr;
  ::DuplicateHandle(::GetCurrentProcess(), handle_of(number), ::GetCurrentProcess(), &copy, 0, FALSE,
                    DUPLICATE_SAME_ACCESS);
  return own_handle(copy);
}

std::size_t read_some(int fd, std::span<char> buffer) {
  buffer = buffer.first(std::min(buffer.size(), largest_transfer));
  if (::GetFileType(handle_of(fd)) == FILE_TYPE_PIPE) {
    PipeTransfer transfer(handle_of(fd));
    transfer.read(buffer);
    return transfer.finish().value_or(0);
  }
  DWORD got = 0;
  require(::ReadFile(handle_of(fd), buffer.data(), static_cast<DWORD>(buffer.size()), &got, nullptr), "read a file");
  return got;
}

std::string read_all(int fd, std::string_view what, std::size_t limit) {
  std::string content;
  for (char chunk[1 << 16];;) {
    const std::size_t got = read_some(fd, chunk);
    if (got == 0) return content;
    content.append(chunk, got);
    if (content.size() > limit) throw Error("{} is larger than the limit of {} bytes", what, limit);
  }
}

void write_all(int fd, std::string_view bytes) {
  HANDLE handle = handle_of(fd);
  DWORD written = 0;
  if (DWORD mode = 0; fd < 3 && ::GetConsoleMode(handle, &mode)) {
    const std::wstring text = widen(bytes);
    require(::WriteConsoleW(handle, text.data(), static_cast<DWORD>(text.size()), &written, nullptr),
            "write to the console");
    return;
  }
  for (const bool is_pipe = ::GetFileType(handle) == FILE_TYPE_PIPE; !bytes.empty(); bytes.remove_prefix(written)) {
    const std::string_view piece = bytes.substr(0, largest_transfer);
    if (is_pipe) {
      PipeTransfer transfer(handle);
      transfer.write(piece);
      written = static_cast<DWORD>(transfer.finish_write());
    } else {
      require(::WriteFile(handle, piece.data(), static_cast<DWORD>(piece.size()), &written, nullptr), "write a file");
    }
  }
}

void write_at(int fd, std::uint64_t offset, std::string_view bytes) {
  const KeptPosition position(fd);
  for (DWORD written = 0; !bytes.empty(); bytes.remove_prefix(written), offset += written) {
    OVERLAPPED place = at_offset(offset);
    const auto size = static_cast<DWORD>(std::min(bytes.size(), largest_transfer));
    require(::WriteFile(handle_of(fd), bytes.data(), size, &written, &place), "write a file");
  }
}

std::string read_at(int fd, std::uint64_t offset, std::size_t count) {
  const KeptPosition position(fd);
  std::string bytes(count, '\0');
  std::size_t done = 0;
  for (DWORD got = 1; done < count && got != 0; done += got) {
    OVERLAPPED place = at_offset(offset + done);
    const auto size = static_cast<DWORD>(std::min(count - done, largest_transfer));
    require(::ReadFile(handle_of(fd), &bytes[done], size, &got, &place) || ::GetLastError() == ERROR_HANDLE_EOF,
            "read a file");
  }
  bytes.resize(done);
  return bytes;
}

bool wait_for_input(int fd, Duration limit) {
  std::this_thread::sleep_for(limit);
  DWORD waiting = 0;
  return !::PeekNamedPipe(handle_of(fd), nullptr, 0, nullptr, &waiting, nullptr) || waiting != 0;
}

void rewind_file(int fd) {
  ::SetFilePointerEx(handle_of(fd), {}, nullptr, FILE_BEGIN);
}

std::uint64_t size_of_file(int fd) {
  const BY_HANDLE_FILE_INFORMATION facts = facts_of_file(fd);
  return std::uint64_t{facts.nFileSizeHigh} << 32 | facts.nFileSizeLow;
}

std::uint64_t number_of_file(int fd) {
  const BY_HANDLE_FILE_INFORMATION facts = facts_of_file(fd);
  return std::uint64_t{facts.nFileIndexHigh} << 32 | facts.nFileIndexLow;
}

Fd pin_folder(const fs::path& folder) {
  return own_handle(::CreateFileW(native_path(folder).c_str(), FILE_READ_ATTRIBUTES,
                                  FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr, OPEN_EXISTING,
                                  FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

fs::path path_through(const Fd& fd) {
  std::wstring name(32 << 10, L'\0');
  name.resize(::GetFinalPathNameByHandleW(handle_of(fd), name.data(), static_cast<DWORD>(name.size()), 0));
  if (name.starts_with(LR"(\\?\UNC\)")) return L'\\' + name.substr(7);
  return name.starts_with(LR"(\\?\)") ? name.substr(4) : name;
}

fs::path path_for_others(const fs::path& path) {
  return path;
}

}  // namespace harrier
