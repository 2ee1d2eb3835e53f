// A message's first descriptor is a file in memory with its words, each behind its length. So a message of any size is
// one packet, and those of two threads never mix.
#include "base/os/messages.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"

namespace harrier {
namespace {

struct Packet {
  Packet() = default;
  Packet(const Packet&) = delete;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE((1 + most_files_in_message) * sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

std::string pack_words(const std::vector<std::string>& words) {
  std::string bytes;
  for (const std::string& word : words) {
    const std::size_t size = word.size();
    bytes.append(reinterpret_cast<const char*>(&size), sizeof size).append(word);
  }
  return bytes;
}

std::vector<std::string> unpack_words(std::string_view bytes) {
  std::vector<std::string> words;
  for (std::size_t size = 0; !bytes.empty(); bytes.remove_prefix(sizeof size + size)) {
    if (bytes.copy(reinterpret_cast<char*>(&size), sizeof size) != sizeof size || size > bytes.size() - sizeof size)
      throw Error("a message is cut short");
    words.emplace_back(bytes.substr(sizeof size, size));
  }
  return words;
}

void wait_until(int socket, short event) {
  pollfd wanted{socket, event, 0};
  ::poll(&wanted, 1, -1);
}

/// False if nothing has come yet.
bool try_receive(int socket, std::optional<Message>& message) {
  Packet packet;
  const ssize_t got = ::recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (got <= 0) return true;
  std::vector<Fd> files;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&packet.header); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) files.emplace_back(number);
  }
  if (files.empty() || (packet.header.msg_flags & MSG_CTRUNC) != 0) throw Error("a message has lost its files");
  const std::uint64_t size = size_of_file(files[0].get());
  if (size > longest_message) throw Error("a message is longer than the limit of {} bytes", longest_message);
  std::vector<std::string> words = unpack_words(read_at(files[0].get(), 0, size));
  files.erase(files.begin());
  message = Message{std::move(words), std::move(files)};
  return true;
}

}  // namespace

bool send_message(int socket, const Message& message) {
  if (message.files.size() > most_files_in_message) throw Error("a message has too many files");
  const Fd words = open_memory_file(pack_words(message.words));
  std::vector<int> numbers{words.get()};
  for (const Fd& file : message.files) numbers.push_back(file.get());
  const std::size_t size = numbers.size() * sizeof(int);
  Packet packet;
  packet.header.msg_controllen = CMSG_SPACE(size);
  cmsghdr* rights = CMSG_FIRSTHDR(&packet.header);
  rights->cmsg_len = CMSG_LEN(size);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), numbers.data(), size);
  while (::sendmsg(socket, &packet.header, MSG_NOSIGNAL) < 0) {
    if (errno == EPIPE || errno == ECONNRESET) return false;
    if (errno != EAGAIN && errno != EINTR) throw_errno("send a message");
    wait_until(socket, POLLOUT);
  }
  return true;
}

std::optional<Message> wait_for_message(int socket) {
  std::optional<Message> message;
  while (!try_receive(socket, message)) wait_until(socket, POLLIN);
  return message;
}

Task<std::optional<Message>> receive_message(AsyncFd* socket) {
  std::optional<Message> message;
  while (!try_receive(socket->get(), message)) co_await socket->readable();
  co_return message;
}

}  // namespace harrier
