#include "supervisor/channel.hpp"

#include "base/os/local_socket.hpp"
#include "supervisor/wire.hpp"

namespace harrier::supervisor {
namespace {

constexpr const char* supervisor_is_gone = "The job's supervisor process has ended.";

Message answer_in(std::optional<Message> reply) {
  if (!reply) throw Error(supervisor_is_gone);
  if (reply->words.at(0) == refusal_reply) throw Error(reply->words.at(1));
  reply->words.erase(reply->words.begin());
  return std::move(*reply);
}

}  // namespace

Message Channel::await_greeting() const {
  std::optional<Message> greeting = wait_for_message(socket_.get());
  if (!greeting) throw Error(supervisor_is_gone);
  return std::move(*greeting);
}

Fd Channel::send(Message request) const {
  auto [own_end, supervisors_end] = make_socket_pair(true);
  request.files.push_back(std::move(supervisors_end));
  send_message(socket_.get(), request);
  return std::move(own_end);
}

Message Channel::ask(Message request) const {
  const Fd replies = send(std::move(request));
  return answer_in(wait_for_message(replies.get()));
}

Task<Message> Channel::ask_and_wait(Message request, link::Remarks remarks) const {
  const Loop loop = co_await current_loop;
  AsyncFd replies(loop, send(std::move(request)));
  for (;;) {
    std::optional<Message> reply = co_await receive_message(&replies);
    if (!reply || reply->words.at(0) != remark_reply) co_return answer_in(std::move(reply));
    remarks({reply->words.at(2), static_cast<link::Remark::Kind>(std::stoi(reply->words.at(1)))});
  }
}

}  // namespace harrier::supervisor
