#include "supervisor/server.hpp"

#include "supervisor/supervised_job.hpp"
#include "supervisor/wire.hpp"

namespace harrier::supervisor {
namespace {

Task<> reply_to(SupervisedJob* job, Request* request, int replies) {
  Message reply;
  try {
    reply = co_await job->answer(request);
    reply.words.insert(reply.words.begin(), answer_reply);
  } catch (const std::exception& error) {
    if (is_cancellation(std::current_exception())) throw;
    reply = message_of({refusal_reply, error.what()});
  }
  send_message(replies, reply);
}

Task<> serve_request(SupervisedJob* job, Message message) {
  const Loop loop = co_await current_loop;
  if (message.files.empty()) throw Error("it has no socket for the replies");
  AsyncFd replies(loop, std::move(message.files.back()));
  message.files.pop_back();
  Request request(std::move(message), [socket = replies.get()](const link::Remark& remark) {
    send_message(socket, message_of({remark_reply, std::to_string(static_cast<int>(remark.kind)), remark.text}));
  });
  co_await race(reply_to(job, &request, replies.get()), replies.readable());
}

Task<> take_requests(AsyncFd* channel, SupervisedJob* job, TaskGroup* requests) {
  for (;;) {
    std::optional<Message> message = co_await receive_message(channel);
    if (!message) co_return;
    requests->spawn_isolated("a request of the worker", serve_request(job, std::move(*message)));
  }
}

}  // namespace

Task<int> supervise(Fd channel, link::Assignment assignment, std::optional<User> user, std::string failure) {
  const Loop loop = co_await current_loop;
  // When the host shuts down, the worker ends the job, and needs its supervisor for that.
  const StopSignals ignored(loop);
  SupervisedJob job(loop, &assignment, std::move(user));
  AsyncFd worker(loop, std::move(channel));
  send_message(worker.get(), job.greet(std::move(failure)));
  TaskGroup requests(loop);
  requests.spawn(job.keep_notes_fresh());
  Task<> serving = finally(requests.run(take_requests(&worker, &job, &requests)), job.tear_down());
  co_await std::move(serving);
  co_return 0;
}

}  // namespace harrier::supervisor
