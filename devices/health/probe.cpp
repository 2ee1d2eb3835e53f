#include "devices/health/probe.hpp"

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/os/host.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"
#include "devices/amd/amd.hpp"
#include "devices/leases/allocation.hpp"
#include "devices/nvidia/nvidia.hpp"
#include "devices/records.hpp"
#include "devices/system.hpp"
#include "devices/tpu/tpu.hpp"

namespace harrier::devices {
namespace {

using OnAnswer = std::function<void(const Json&)>;

Task<> read_answers(LineChannel* channel, std::string question, OnAnswer on_answer) {
  co_await channel->send(std::move(question));
  for (;;) {
    const std::optional<std::string> line = co_await channel->receive();
    if (!line) co_return;
    // A library may print too.
    if (const std::optional<Json> value = try_parse_json(*line); value && value->is_structured()) on_answer(*value);
  }
}

/// Ends `limit` after `stop` is set, or after now if there is none.
Task<> wait_out(Event* stop, LineChannel* channel, Duration limit) {
  if (stop != nullptr) {
    co_await stop->wait();
    Task<> telling = channel->send({});
    co_await std::move(telling);
  }
  co_await sleep_for(limit);
}

Task<> converse(Task<> reading, Task<> waiting) {
  try {
    co_await race(std::move(reading), std::move(waiting));
  } catch (const Error& error) {
    log_debug("a probe ended early: {}", error.what());
  }
}

Task<> ask_probe(Json question, Duration limit, Event* stop, OnAnswer on_answer) {
  const Loop loop = co_await current_loop;
  std::pair<Fd, Fd> ends = make_socket_pair();
  Process probe = Process::spawn(loop, {.program = own_executable(),
                                        .arguments = {"harrier", "probe", "--state-dir", "/"},
                                        .environment = current_environment(),
                                        .descriptors = {ends.second.get(), ends.second.get()},
                                        .new_session = true});
  ends.second.close();
  LineChannel channel(loop, std::move(ends.first));
  Task<> talking =
      converse(read_answers(&channel, dump_json(question), std::move(on_answer)), wait_out(stop, &channel, limit));
  co_await finally(std::move(talking), probe.kill_and_wait());
}

Json question_of(std::string_view kind, const HostSettings& settings, const std::vector<Device>& devices = {}) {
  return {{"ask", kind}, {"settings", settings}, {"devices", devices}};
}

/// CUDA loads this module on first use, which neither a container nor a confined job can do.
Task<> load_nvidia_uvm(Duration limit) {
  const std::optional<fs::path> program = find_program("nvidia-modprobe", "/usr/bin:/usr/local/bin");
  if (!program || Node::at("/", "/dev/nvidia-uvm").exists()) co_return;
  ProcessSpec spec{.program = *program, .arguments = {"nvidia-modprobe", "-u", "-c", "0"}};
  co_await run_command_within(std::move(spec), limit);
}

void add_declared(const std::vector<Device>& declared, Inventory& inventory) {
  for (Device device : declared) {
    if (inventory.find(device.name) != nullptr)
      throw UsageError("the [[device]] '{}' has the name of one that was discovered; rename it", device.name);
    for (Node& node : device.nodes) {
      node = Node::at(Node::at(inventory.root, node.name).exists() ? inventory.root : "/", node.name);
      std::error_code missing;
      if (fs::path real = fs::canonical(node.path, missing); !missing) node.path = std::move(real);
    }
    inventory.devices.push_back(std::move(device));
  }
}

}  // namespace

Task<Inventory> discover(HostSettings settings) {
  Inventory inventory{.root = settings.root};
  if (has_nvidia_signs(settings)) {
    if (platform().has_linux_kernel && settings.root == "/") co_await load_nvidia_uvm(settings.health.timeout);
    inventory.faults.emplace_back(
        fmt::format("NVIDIA's driver hangs or crashes when it is asked for its GPUs; see {}, and reboot",
                    nvidia_files().where_it_logs));
    OnAnswer keep = [&inventory](const Json& answer) { inventory = answer.get<Inventory>(); };
    // Starting NVML, examining the GPUs and finding their links each get the limit.
    Task<> asking = ask_probe(question_of("discover", settings), 3 * settings.health.timeout, nullptr, std::move(keep));
    co_await std::move(asking);
  }
  if (platform().has_linux_kernel) {
    discover_amd(inventory);
    discover_tpus(inventory);
  }
  add_declared(settings.declared, inventory);
  keep_to_allocation(inventory, current_environment());
  co_return inventory;
}

Task<Json> trace_nvidia_driver(HostSettings settings) {
  Json answers = Json::array();
  OnAnswer keep = [&answers](const Json& answer) { answers.push_back(answer); };
  Task<> asking = ask_probe(question_of("trace", settings), 4 * settings.health.timeout, nullptr, std::move(keep));
  co_await std::move(asking);
  co_return answers;
}

Task<std::vector<Reading>> take_readings(HostSettings settings, std::vector<Device> devices) {
  std::vector<Reading> readings;
  OnAnswer keep = [&readings](const Json& answer) { readings = answer.get<std::vector<Reading>>(); };
  Json question = question_of("read", settings, devices);
  co_await ask_probe(std::move(question), settings.health.timeout, nullptr, std::move(keep));
  if (readings.size() != devices.size()) readings.clear();
  co_return readings;
}

Reading unanswered_reading(const HealthSettings& health) {
  return {.fault = "the driver gave no answer about it within " + format_duration(health.timeout)};
}

Task<Reading> take_reading(HostSettings settings, Device device) {
  std::vector<Device> devices{std::move(device)};
  const std::vector<Reading> readings = co_await take_readings(settings, std::move(devices));
  co_return readings.empty() ? unanswered_reading(settings.health) : readings.front();
}

Task<> watch_devices(HostSettings settings, std::vector<Device> devices, Event* stop,
                     std::function<void(const std::vector<Reading>&)> on_readings) {
  return ask_probe(
      question_of("watch", settings, devices), settings.health.timeout, stop,
      [on_readings = std::move(on_readings)](const Json& answer) { on_readings(answer.get<std::vector<Reading>>()); });
}

}  // namespace harrier::devices
