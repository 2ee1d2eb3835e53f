#include "daemon/service/service_manager.hpp"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include <system_error>

#include "base/crypto/crypto.hpp"
#include "base/error.hpp"
#include "base/os/host.hpp"
#include "base/text/unicode.hpp"

namespace harrier::daemon::service {
namespace {

constexpr std::uint64_t bus_limit_microseconds = 20'000'000;
constexpr const char* manager_name = "org.freedesktop.systemd1";
constexpr const char* manager_path = "/org/freedesktop/systemd1";
constexpr const char* manager_interface = "org.freedesktop.systemd1.Manager";

using Bus = std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)>;

void check_bus(int code, std::string_view attempt) {
  if (code < 0) throw Error("cannot {}: {}", attempt, std::generic_category().message(-code));
}

/// Root's own line to systemd, which is there on a host that has no D-Bus too.
Bus connect_to_manager() {
  sd_bus* opened = nullptr;
  check_bus(sd_bus_new(&opened), "reach systemd");
  Bus bus(opened, sd_bus_close_unref);
  check_bus(sd_bus_set_address(opened, "unix:path=/run/systemd/private"), "reach systemd");
  check_bus(sd_bus_set_method_call_timeout(opened, bus_limit_microseconds), "reach systemd");
  check_bus(sd_bus_start(opened), "reach systemd");
  return bus;
}

struct ScopeStart {
  std::string unit;
  std::string result;
};

int on_job_removed(sd_bus_message* message, void* context, sd_bus_error*) {
  auto* start = static_cast<ScopeStart*>(context);
  std::uint32_t id = 0;
  const char* path = nullptr;
  const char* unit = nullptr;
  const char* result = nullptr;
  if (sd_bus_message_read(message, "uoss", &id, &path, &unit, &result) > 0 && start->unit == unit)
    start->result = result;
  return 0;
}

int ask_for_scope(sd_bus* bus, const std::string& unit, int pid, const std::string& description, bool with_oom_policy) {
  sd_bus_message* call = nullptr;
  check_bus(
      sd_bus_message_new_method_call(bus, &call, manager_name, manager_path, manager_interface, "StartTransientUnit"),
      "reach systemd");
  const std::unique_ptr<sd_bus_message, sd_bus_message* (*)(sd_bus_message*)> owner(call, sd_bus_message_unref);
  sd_bus_message_append(call, "ss", unit.c_str(), "fail");
  sd_bus_message_open_container(call, 'a', "(sv)");
  sd_bus_message_append(call, "(sv)(sv)", "PIDs", "au", 1, static_cast<std::uint32_t>(pid), "Description", "s",
                        description.c_str());
  sd_bus_message_append(call, "(sv)(sv)", "Delegate", "b", 1, "CollectMode", "s", "inactive-or-failed");
  sd_bus_message_append(call, "(sv)", "TasksMax", "t", ~std::uint64_t{0});
  // At shutdown the scope then stops first, while its worker can still report the job and remove its containers.
  sd_bus_message_append(call, "(sv)", "After", "as", 3, "network-online.target", "nss-lookup.target", "docker.service");
  // A job that runs out of memory must not take its worker along.
  if (with_oom_policy) sd_bus_message_append(call, "(sv)", "OOMPolicy", "s", "continue");
  sd_bus_message_close_container(call);
  sd_bus_message_append(call, "a(sa(sv))", 0);
  return sd_bus_call(bus, call, 0, nullptr, nullptr);
}

void start_scope(int pid, const std::string& description) {
  ScopeStart start{fmt::format("harrier-worker-{}.scope", make_uuid().substr(0, 8))};
  const Bus bus = connect_to_manager();
  check_bus(sd_bus_match_signal(bus.get(), nullptr, nullptr, manager_path, manager_interface, "JobRemoved",
                                on_job_removed, &start),
            "listen to systemd");
  int code = ask_for_scope(bus.get(), start.unit, pid, description, true);
  // Before version 253 a scope has no policy for a lack of memory.
  if (code < 0) code = ask_for_scope(bus.get(), start.unit, pid, description, false);
  check_bus(code, "start " + start.unit);
  while (start.result.empty()) {
    const int handled = sd_bus_process(bus.get(), nullptr);
    check_bus(handled, "listen to systemd");
    if (handled == 0 && sd_bus_wait(bus.get(), bus_limit_microseconds) == 0) start.result = "no answer";
  }
  if (start.result != "done") throw Error("cannot start {}: {}", start.unit, start.result);
}

}  // namespace

int run(std::span<char*> arguments, const std::function<int(std::span<char*>)>& program) {
  return program(arguments);
}

std::string_view start_command() {
  return "systemctl enable --now harrier";
}

bool is_supervising() {
  return !environment_variable("NOTIFY_SOCKET").empty();
}

void notify_ready() {
  sd_notify(0, "READY=1");
}

void notify_stopping() {
  sd_notify(0, "STOPPING=1");
}

void notify_status(std::string_view line) {
  sd_notify(0, ("STATUS=" + without_control_characters(line)).c_str());
}

Duration watchdog_limit() {
  std::uint64_t microseconds = 0;
  return Duration(sd_watchdog_enabled(0, &microseconds) > 0 ? microseconds / 1000 : 0);
}

void notify_alive() {
  sd_notify(0, "WATCHDOG=1");
}

fs::path credential(std::string_view name) {
  const fs::path folder = environment_variable("CREDENTIALS_DIRECTORY");
  return !folder.empty() && is_file(folder / name) ? folder / name : fs::path();
}

Task<> move_to_scope(int pid, std::string runner_name) {
  if (!is_root() || !is_supervising() || sd_booted() <= 0) co_return;
  Task<> moving =
      run_blocking([&](const std::stop_token&) { start_scope(pid, "A job of the Harrier runner " + runner_name); });
  co_await std::move(moving);
}

}  // namespace harrier::daemon::service
