// Both ends are threads of one process. So a message stays in memory, and only its number goes through the pipe.
#include "base/os/messages.hpp"

#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/os/descriptors.hpp"

namespace harrier {
namespace {

using Ticket = std::uint64_t;

std::mutex mailbox_mutex;
std::map<Ticket, Message> mailbox;
Ticket last_ticket = 0;

std::span<char> bytes_of(Ticket& ticket) {
  return {reinterpret_cast<char*>(&ticket), sizeof ticket};
}

std::optional<Message> collect(Ticket ticket) {
  const std::scoped_lock lock(mailbox_mutex);
  auto found = mailbox.extract(ticket);
  return found ? std::optional(std::move(found.mapped())) : std::nullopt;
}

}  // namespace

bool send_message(int socket, const Message& message) {
  Message copy{message.words};
  for (const Fd& file : message.files) copy.files.push_back(file.duplicate());
  Ticket ticket = 0;
  {
    const std::scoped_lock lock(mailbox_mutex);
    mailbox.emplace(ticket = ++last_ticket, std::move(copy));
  }
  try {
    write_all(socket, {bytes_of(ticket).data(), sizeof ticket});
    return true;
  } catch (const Error&) {
    collect(ticket);
    return false;
  }
}

std::optional<Message> wait_for_message(int socket) {
  Ticket ticket = 0;
  read_some(socket, bytes_of(ticket));
  return collect(ticket);
}

Task<std::optional<Message>> receive_message(AsyncFd* socket) {
  Ticket ticket = 0;
  co_await socket->read(bytes_of(ticket));
  co_return collect(ticket);
}

}  // namespace harrier
