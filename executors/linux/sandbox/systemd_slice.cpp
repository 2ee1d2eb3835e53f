#include "executors/linux/sandbox/systemd_slice.hpp"

#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include <cmath>
#include <memory>
#include <system_error>

#include "base/error.hpp"

namespace harrier::executors {
namespace {

/// One call of systemd's manager, on root's own line to it, which is there on a host that has no D-Bus too.
class ManagerCall {
 public:
  explicit ManagerCall(const char* method) {
    sd_bus* bus = nullptr;
    check(sd_bus_new(&bus), "reach systemd");
    bus_.reset(bus);
    check(sd_bus_set_address(bus, "unix:path=/run/systemd/private"), "reach systemd");
    check(sd_bus_start(bus), "reach systemd");
    sd_bus_message* message = nullptr;
    check(sd_bus_message_new_method_call(bus, &message, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                         "org.freedesktop.systemd1.Manager", method),
          "reach systemd");
    message_.reset(message);
  }

  template <typename... Values>
  ManagerCall& add(const char* types, Values... values) {
    check(sd_bus_message_append(message_.get(), types, values...), "write to systemd");
    return *this;
  }

  ManagerCall& add_properties(const Confinement& limits) {
    constexpr std::uint64_t none = ~std::uint64_t{0};
    const auto number = [this](const char* name, std::uint64_t value) { add("(sv)", name, "t", value); };
    check(sd_bus_message_open_container(message_.get(), 'a', "(sv)"), "write to systemd");
    add("(sv)", "Description", "s", "The Docker builds of a Harrier job");
    number("MemoryMax", limits.memory != 0 ? limits.memory : none);
    number("MemorySwapMax", limits.memory != 0 ? 0 : none);
    number("CPUQuotaPerSecUSec", limits.cpus != 0 ? std::llround(limits.cpus * 1e6) : none);
    number("TasksMax", limits.processes != 0 ? limits.processes : none);
    check(sd_bus_message_close_container(message_.get()), "write to systemd");
    return *this;
  }

  /// False if it was refused with the error number `expected`.
  bool send(const std::string& attempt, int expected = 0) {
    constexpr std::uint64_t patience_microseconds = 20'000'000;
    const int code = sd_bus_call(bus_.get(), message_.get(), patience_microseconds, nullptr, nullptr);
    if (code != -expected) check(code, attempt);
    return code >= 0;
  }

 private:
  static void check(int code, std::string_view attempt) {
    if (code < 0) throw Error("cannot {}: {}", attempt, std::generic_category().message(-code));
  }

  std::unique_ptr<sd_bus, sd_bus* (*)(sd_bus*)> bus_{nullptr, sd_bus_close_unref};
  std::unique_ptr<sd_bus_message, sd_bus_message* (*)(sd_bus_message*)> message_{nullptr, sd_bus_message_unref};
};

}  // namespace

bool host_runs_systemd() {
  return sd_booted() > 0;
}

void start_slice(const std::string& name, const Confinement& limits) {
  const std::string attempt = "start " + name;
  ManagerCall creation("StartTransientUnit");
  creation.add("ss", name.c_str(), "replace").add_properties(limits).add("a(sa(sv))", 0);
  if (creation.send(attempt, EEXIST)) return;
  ManagerCall("SetUnitProperties").add("sb", name.c_str(), 1).add_properties(limits).send(attempt);
  ManagerCall("StartUnit").add("ss", name.c_str(), "replace").send(attempt);
}

void stop_slice(const std::string& name) {
  ManagerCall("StopUnit").add("ss", name.c_str(), "replace").send("stop " + name, ENOENT);
}

}  // namespace harrier::executors
