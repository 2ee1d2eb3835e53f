#include "executors/linux/helper/helper_executor.hpp"

#include <sys/stat.h>

#include "base/os/local_socket.hpp"
#include "base/os/ports.hpp"
#include "base/text/json.hpp"
#include "executors/docker/exec_executor.hpp"
#include "executors/helper_image.hpp"
#include "executors/linux/helper/helper_wire.hpp"
#include "executors/linux/process/keeper_launcher.hpp"

namespace harrier::executors {
namespace {

constexpr Duration greeting_limit = std::chrono::seconds(30);

Task<> read_complaint(container::EngineReply* exec, std::string* text) {
  const std::string framed = co_await exec->read_rest();
  container::OutputFrames().add(framed, [text](bool, std::string_view bytes) { *text += bytes; });
}

Task<> relay_connection(Fd accepted, int port) {
  const Loop loop = co_await current_loop;
  AsyncFd client(loop, std::move(accepted));
  Endpoint loopback{"127.0.0.1", static_cast<std::uint16_t>(port)};
  AsyncFd hub = co_await connect_to(std::move(loopback));
  TaskGroup directions(loop);
  directions.spawn(relay(&client, &hub));
  co_await directions.run(relay(&hub, &client));
}

}  // namespace

Fd install_helper(const fs::path& folder) {
  remove_tree(folder);
  make_directories(folder);
  write_file_atomically(folder / fs::path(helper_program).filename(), helper_image(), 0755, Durability::process_crash);
  Fd listening = listen_locally(folder / "socket");
  // For whichever user the container has. On the host, the folder above keeps others out.
  ::chmod((folder / "socket").c_str(), 0666);
  return listening;
}

void install_launcher(const fs::path& folder) {
  make_directories(folder);
  for (const auto& [name, image] : {std::pair("node", helper_image()), {"shim.so", shim_image()}}) {
    if (read_file_if_present(folder / name) != image)
      write_file_atomically(folder / name, image, 0755, Durability::process_crash);
  }
}

Task<> HelperExecutor::start(container::Engine* engine, std::string container_id, Fd listening,
                             std::vector<int> ports) {
  AsyncFd listener(loop_, std::move(listening));
  StepCommand command{.program = helper_program, .arguments = {"serve", fmt::format("{}/socket", helper_mount)}};
  for (const int port : ports) command.arguments.push_back(std::to_string(port));
  Exec exec = co_await start_exec(engine, std::move(container_id), std::move(command));
  exec_ = std::move(exec.output);
  std::string complaint;
  Task<bool> waiting = race(await_greeting(&listener), read_complaint(exec_.get(), &complaint));
  co_await with_timeout(std::move(waiting), greeting_limit);
  if (!helper_) throw Error(complaint.empty() ? "it does not answer" : std::string(trim(complaint)));
}

Task<> HelperExecutor::await_greeting(AsyncFd* listener) {
  Fd accepted = co_await accept_connection(listener);
  AsyncFd helper(loop_, std::move(accepted));
  co_await helper.readable();
  int received[most_passed_descriptors];
  std::vector<Fd> files(receive_descriptors(helper.get(), received));
  for (std::size_t at = 0; at < files.size(); ++at) files[at] = Fd(received[at]);
  const std::string greeting = files.empty() ? "" : read_at(files[0].get(), 0, 1 << 21);
  const std::vector<std::string_view> entries = split(greeting, '\0');
  if (entries.size() < 2) co_return;
  uid_ = parse_integer(entries[0]).value_or(0);
  gid_ = parse_integer(entries[1]).value_or(0);
  for (const std::string_view entry : entries) {
    if (const auto pair = split_once(entry, "=")) environment_[std::string(pair->first)] = pair->second;
  }
  for (Fd& listening : std::span(files).subspan(1))
    relays_.spawn_isolated("a relay to the host", relay_to_host(std::move(listening)));
  helper_ = std::move(helper);
}

Task<> HelperExecutor::relay_to_host(Fd listening) {
  const int port = own_endpoint(listening.get()).port;
  AsyncFd listener(loop_, std::move(listening));
  for (;;) {
    Fd accepted = co_await accept_connection(&listener);
    relays_.spawn_isolated("a relay to the host", relay_connection(std::move(accepted), port));
  }
}

Task<int> HelperExecutor::run(StepCommand command, OutputSink* sink) {
  StringMap environment = step_variables(command, value_or_empty(environment_, "PATH"));
  environment.insert(environment_.begin(), environment_.end());
  StepPlumbing plumbing(command);
  const Fd file = describe_step(command, environment);
  const StepStreams& ends = plumbing.steps_ends;
  const int passed[]{file.get(), ends.input.get(), ends.output.get(), ends.errors.get(), ends.control.get()};
  if (!send_descriptors(helper_->get(), passed, most_passed_descriptors))
    throw Error("The job's container has stopped, or a step has killed the runner's helper in it.");
  plumbing.steps_ends = {};
  auto tree = std::make_shared<ProcessTree>(loop_, std::move(plumbing), sink);
  const int exit_code = co_await trees_.follow(std::move(tree), &command);
  co_return exit_code;
}

Task<std::vector<std::string>> HelperExecutor::end_job() {
  for (const std::shared_ptr<ProcessTree>& tree : trees_.living()) tree->kill_all();
  relays_.cancel();
  co_await relays_.join();
  co_await trees_.wait_for_all();
  co_return std::vector<std::string>();
}

}  // namespace harrier::executors
