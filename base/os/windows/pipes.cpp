// Each local socket is a named pipe with a random name, which the file at the socket's path holds. So a job can neither
// take the name first, nor keep a daemon from listening. A client checks the pipe's owner, since a job could take the
// name of one that has ended.
#include "base/os/windows/pipes.hpp"

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/windows/security.hpp"

namespace harrier {
namespace {

constexpr DWORD pipe_buffer_size = 64 << 10;
constexpr std::string_view pipe_folder = R"(\\.\pipe)";

std::string new_pipe_name() {
  return R"(\harrier-)" + make_uuid();
}

Fd create_pipe(std::string_view name, DWORD mode, DWORD instances) {
  const AsProcess as_process;
  Rights rights("O:" + (acts_as_root() ? "BA" : process_sid()) + Rights::only_for(process_sid()));
  const std::wstring path = widen(std::string(pipe_folder).append(name));
  Fd pipe = own_handle(::CreateNamedPipeW(path.c_str(), mode | FILE_FLAG_OVERLAPPED, PIPE_REJECT_REMOTE_CLIENTS,
                                          instances, pipe_buffer_size, pipe_buffer_size, 0, rights.attributes()));
  require(static_cast<bool>(pipe), "create a pipe");
  return pipe;
}

Fd open_pipe(std::string_view name, DWORD access, DWORD flags) {
  const AsProcess as_process;
  const std::wstring path = widen(std::string(pipe_folder).append(name));
  // The other end cannot act as this one's account.
  return own_handle(::CreateFileW(path.c_str(), access, 0, nullptr, OPEN_EXISTING,
                                  flags | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, nullptr));
}

std::pair<Fd, Fd> connected_pipe(DWORD mode, DWORD access, DWORD flags) {
  const std::string name = new_pipe_name();
  Fd first = create_pipe(name, mode | FILE_FLAG_FIRST_PIPE_INSTANCE, 1);
  Fd second = open_pipe(name, access, flags);
  require(static_cast<bool>(second), "create a pipe");
  return {std::move(first), std::move(second)};
}

std::string name_of_pipe(int pipe) {
  struct {
    DWORD size;
    wchar_t text[MAX_PATH];
  } name{};
  require(::GetFileInformationByHandleEx(handle_of(pipe), FileNameInfo, &name, sizeof name), "examine a pipe");
  return narrow({name.text, name.size / sizeof(wchar_t)});
}

}  // namespace

PipeTransfer::PipeTransfer(HANDLE pipe)
    : pipe_(pipe), event_(own_handle(::CreateEventW(nullptr, TRUE, FALSE, nullptr))) {
  require(static_cast<bool>(event_), "create an event");
  state_.hEvent = handle_of(event_);
}

PipeTransfer::~PipeTransfer() {
  if (!is_pending_) return;
  DWORD ignored = 0;
  ::CancelIoEx(pipe_, &state_);
  ::GetOverlappedResult(pipe_, &state_, &ignored, TRUE);
}

void PipeTransfer::note_start(bool has_ended) {
  const DWORD error = has_ended ? ERROR_SUCCESS : ::GetLastError();
  is_pending_ = error == ERROR_IO_PENDING;
  if (is_pending_) return;
  error_ = error == ERROR_PIPE_CONNECTED ? ERROR_SUCCESS : error;
  ::SetEvent(state_.hEvent);
}

void PipeTransfer::read(std::span<char> buffer) {
  note_start(::ReadFile(pipe_, buffer.data(), static_cast<DWORD>(buffer.size()), nullptr, &state_));
}

void PipeTransfer::write(std::string_view bytes) {
  note_start(::WriteFile(pipe_, bytes.data(), static_cast<DWORD>(bytes.size()), nullptr, &state_));
}

void PipeTransfer::await_client() {
  note_start(::ConnectNamedPipe(pipe_, &state_));
}

Task<> PipeTransfer::wait() const {
  return wait_for_handle(state_.hEvent);
}

std::optional<std::size_t> PipeTransfer::finish() {
  auto size = static_cast<DWORD>(state_.InternalHigh);
  if (std::exchange(is_pending_, false) && !::GetOverlappedResult(pipe_, &state_, &size, TRUE))
    error_ = ::GetLastError();
  if (error_ == ERROR_BROKEN_PIPE || error_ == ERROR_NO_DATA || error_ == ERROR_PIPE_NOT_CONNECTED) return std::nullopt;
  if (error_ != ERROR_SUCCESS) throw_win32("use a pipe", error_);
  return size;
}

std::size_t PipeTransfer::finish_write() {
  const std::optional<std::size_t> size = finish();
  if (!size) throw_win32("write to a pipe", error_);
  return *size;
}

Pipe make_pipe() {
  // The end for a child is not overlapped, which few programs could use.
  auto [read_end, write_end] = connected_pipe(PIPE_ACCESS_INBOUND, GENERIC_WRITE | FILE_READ_ATTRIBUTES, 0);
  return {std::move(read_end), std::move(write_end)};
}

std::pair<Fd, Fd> make_socket_pair(bool /*keep_bounds*/) {
  return connected_pipe(PIPE_ACCESS_DUPLEX, GENERIC_READ | GENERIC_WRITE, FILE_FLAG_OVERLAPPED);
}

Fd listen_locally(const fs::path& path) {
  const std::string name = new_pipe_name();
  Fd pipe = create_pipe(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE, PIPE_UNLIMITED_INSTANCES);
  write_file_atomically(path, name, 0600, Durability::process_crash);
  return pipe;
}

Fd connect_locally(const fs::path& path) {
  const auto refusal = [&path] {
    return Error("cannot connect to {}: permission denied; run this {}", path.string(), platform().how_to_elevate);
  };
  if (!is_readable(path) && ::GetLastError() == ERROR_ACCESS_DENIED) throw refusal();
  const std::string name = read_attribute(path);
  if (!name.starts_with(R"(\harrier-)") || !is_plain_name(name.substr(1))) return {};
  for (const auto start = SteadyClock::now();;) {
    Fd pipe = open_pipe(name, GENERIC_READ | GENERIC_WRITE, FILE_FLAG_OVERLAPPED);
    if (pipe) return is_trusted_sid(owner_of_handle(handle_of(pipe))) ? std::move(pipe) : Fd();
    const DWORD error = ::GetLastError();
    if (error == ERROR_FILE_NOT_FOUND) return {};
    if (error == ERROR_ACCESS_DENIED) throw refusal();
    if (error != ERROR_PIPE_BUSY || elapsed_since(start) > std::chrono::seconds(10))
      throw_win32("connect to " + path.string(), error);
    // The listener has yet to take the client before this one, and may be on this very loop.
    let_others_run();
    ::Sleep(5);
  }
}

Task<Fd> accept_connection(AsyncFd* listener) {
  const Loop loop = co_await current_loop;
  PipeTransfer transfer(handle_of(listener->get()));
  transfer.await_client();
  co_await transfer.wait();
  transfer.finish();
  // The listener has become the connection, so another of its name takes its place.
  Fd connection = copy_of_descriptor(listener->get());
  *listener = AsyncFd(loop, create_pipe(name_of_pipe(connection.get()), PIPE_ACCESS_DUPLEX, PIPE_UNLIMITED_INSTANCES));
  co_return connection;
}

}  // namespace harrier
