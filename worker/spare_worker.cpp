#include "worker/spare_worker.hpp"

#include "base/net/curl_client.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/messages.hpp"
#include "link/worker_link.hpp"
#include "protocol/service_client.hpp"
#include "worker/worker.hpp"

namespace harrier::worker {
namespace {

/// A job begins with a renewal, an update of its steps, and the logs of itself, its set-up, its first step and its end.
constexpr int spare_connections = 6;

/// Null if the daemon has gone.
Task<std::unique_ptr<HttpClient>> wait_for_job(Message* job) {
  const Loop loop = co_await current_loop;
  AsyncFd daemon(loop, copy_of_descriptor(0));
  const std::optional<Message> server = co_await receive_message(&daemon);
  if (!server) co_return nullptr;
  std::unique_ptr<HttpClient> http = make_http_client(loop, {.private_ca_pem = server->words.at(0)});
  TaskGroup connecting(loop);
  for (int count = 0; count < spare_connections; ++count)
    connecting.spawn(protocol::open_connection(http.get(), server->words.at(1)));
  std::optional<std::optional<Message>> received;
  co_await connecting.run(store_result(receive_message(&daemon), &received));
  if (!received || !*received) co_return nullptr;
  *job = std::move(**received);
  co_return std::move(http);
}

}  // namespace

Task<int> run_spare_worker() {
  Message job;
  std::unique_ptr<HttpClient> http = co_await wait_for_job(&job);
  if (!http) co_return 0;
  for (int number = 0; number <= link::worker_socket_descriptor; ++number)
    put_in_place_of(number, job.files.at(number));
  job = {};
  rename_in_command_line(link::spare_worker_command, "worker");
  // The look-up of a name may be stuck, and no supervisor can split off beside a thread.
  if (has_other_threads()) restart_program();
  const int exit_code = co_await run_worker(std::move(http));
  co_return exit_code;
}

}  // namespace harrier::worker
