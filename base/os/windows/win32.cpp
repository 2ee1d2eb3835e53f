#include "base/os/windows/win32.hpp"

#include <boost/asio/post.hpp>

#include "base/error.hpp"
#include "base/os/host.hpp"

namespace harrier {
namespace {

/// The system's thread pool waits, and tells the loop.
class HandleWait {
 public:
  HandleWait(Loop loop, HANDLE handle) : loop_(std::move(loop)) {
    require(::RegisterWaitForSingleObject(&wait_, handle, on_signal, this, INFINITE, WT_EXECUTEONLYONCE),
            "wait for a process or a pipe");
  }
  HandleWait(const HandleWait&) = delete;
  ~HandleWait() { ::UnregisterWaitEx(wait_, INVALID_HANDLE_VALUE); }

  const std::shared_ptr<Event> signalled = std::make_shared<Event>();

 private:
  static void CALLBACK on_signal(void* self, BOOLEAN) {
    const auto& wait = *static_cast<HandleWait*>(self);
    boost::asio::post(wait.loop_, [event = wait.signalled] { event->set(); });
  }

  Loop loop_;
  HANDLE wait_ = nullptr;
};

}  // namespace

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows it.
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), bytes.data(),
                                     static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::wstring native_path(const fs::path& path) {
  std::wstring full(::GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(::GetFullPathNameW(path.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

HANDLE handle_of(int fd) {
  // Not INVALID_HANDLE_VALUE, which many calls take for this process.
  if (fd < 0) return nullptr;
  if (fd >= standard_descriptors) return ::LongToHandle(fd);
  if (fd < 3) return ::GetStdHandle(fd == 0 ? STD_INPUT_HANDLE : fd == 1 ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
  static const std::int64_t fourth = parse_integer(take_environment_variable(fourth_descriptor_variable)).value_or(0);
  return ::LongToHandle(static_cast<long>(fourth));
}

Fd own_handle(HANDLE handle) {
  // Only 32 bits of a handle count.
  return handle == nullptr || handle == INVALID_HANDLE_VALUE ? Fd() : Fd(::HandleToLong(handle));
}

std::string error_text(DWORD code) {
  wchar_t* text = nullptr;
  const DWORD size =
      ::FormatMessageW(FORMAT_MESSAGE_ALLOCATE_BUFFER | FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                       nullptr, code, 0, reinterpret_cast<wchar_t*>(&text), 0, nullptr);
  const LocalMemory<wchar_t> owner(text);
  std::string sentence(trim(narrow({text, size})));
  if (sentence.ends_with('.')) sentence.pop_back();
  return size == 0 ? fmt::format("error {}", code) : sentence;
}

void throw_win32(std::string_view attempt, DWORD code) {
  throw Error("cannot {}: {}", attempt, error_text(code));
}

Task<> wait_for_handle(HANDLE handle) {
  const Loop loop = co_await current_loop;
  if (::WaitForSingleObject(handle, 0) == WAIT_OBJECT_0) {
    // A source that is never empty must not starve the other tasks.
    co_await yield_now();
    co_return;
  }
  const HandleWait wait(loop, handle);
  co_await wait.signalled->wait();
}

std::string registry_text(const std::string& key, const char* name) {
  std::wstring text(32 << 10, L'\0');
  auto size = static_cast<DWORD>(text.size() * sizeof(wchar_t));
  const LSTATUS status = ::RegGetValueW(HKEY_LOCAL_MACHINE, widen(key).c_str(), widen(name).c_str(), RRF_RT_REG_SZ,
                                        nullptr, text.data(), &size);
  return status == ERROR_SUCCESS ? narrow(text.substr(0, text.find(L'\0'))) : "";
}

}  // namespace harrier
