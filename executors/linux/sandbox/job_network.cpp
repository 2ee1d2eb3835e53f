#include "executors/linux/sandbox/job_network.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <array>

#include "base/error.hpp"
#include "base/os/sockets.hpp"

namespace harrier::executors {
namespace {

constexpr Duration carrier_patience = std::chrono::seconds(20);

ifreq request_about(const std::string& interface) {
  ifreq request{};
  interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
  return request;
}

void set_address(const Fd& socket, const std::string& interface, unsigned long which, const std::string& address) {
  ifreq request = request_about(interface);
  *reinterpret_cast<sockaddr_in*>(&request.ifr_addr) = {.sin_family = AF_INET,
                                                        .sin_addr = {::inet_addr(address.c_str())}};
  if (::ioctl(socket.get(), which, &request) != 0) throw_errno("give the job's network the address " + address);
}

void set_up_loopback(const std::vector<std::string>& addresses) {
  const Fd socket(open_socket(AF_INET, SOCK_DGRAM, 0));
  ifreq request = request_about("lo");
  request.ifr_flags = IFF_UP;
  if (::ioctl(socket.get(), SIOCSIFFLAGS, &request) != 0) throw_errno("start the job's loopback");
  for (std::size_t at = 0; at < addresses.size(); ++at) {
    const std::string alias = fmt::format("lo:{}", at);
    set_address(socket, alias, SIOCSIFADDR, addresses[at]);
    set_address(socket, alias, SIOCSIFNETMASK, "255.255.255.255");
  }
}

Fd current_network() {
  return open_for_reading("/proc/thread-self/ns/net");
}

fs::path needed_program(const std::string& name, std::string_view package) {
  const std::optional<fs::path> program = find_trusted_program(name, "/usr/local/bin:/usr/bin:/bin");
  if (!program) throw Error("{} is not installed; install the package {}", name, package);
  return *program;
}

}  // namespace

JobNetwork::JobNetwork() : addresses_(local_addresses()), host_(current_network()) {
  std::erase_if(addresses_,
                [](const std::string& address) { return contains(address, ":") || address.starts_with("127."); });
  if (::unshare(CLONE_NEWNET) != 0) throw_errno("create a network namespace");
  own_ = Fd(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
  return_to_host();
  inside([this] { set_up_loopback(addresses_); });
}

Task<> JobNetwork::connect() {
  const Loop loop = co_await current_loop;
  if (addresses_.empty()) co_return;
  const fs::path slirp = needed_program("slirp4netns", "slirp4netns");
  Pipe ready = make_pipe();
  Pipe life = make_pipe();
  const Fd output = open_memory_file({});
  // Its sandbox mounts on /tmp, and makes only / private first. Where /tmp is a shared mount of its own, as on Debian
  // 13, that would fail, and leave the host's /tmp covered.
  // The range is set aside for benchmarks. The usual 10.0.2.0/24 would hide a part of many a company's network.
  const ProcessSpec spec{
      .program = needed_program("unshare", "util-linux"),
      .arguments = {"unshare", "--mount", "--propagation=slave", slirp, "--configure", "--mtu=65520",
                    "--cidr=198.19.255.0/24", "--disable-host-loopback", "--enable-sandbox", "--enable-seccomp",
                    "--ready-fd=3", "--exit-fd=4", "--netns-type=path", "/proc/self/fd/5", "eth0"},
      .descriptors = {-1, output.get(), output.get(), ready.write_end.get(), life.read_end.get(), own_.get()},
      .new_session = true};
  carrier_.emplace(Process::spawn(loop, spec));
  lifeline_ = std::move(life.write_end);
  ready.write_end.close();
  AsyncFd word(loop, std::move(ready.read_end));
  std::array<char, 1> byte{};
  Task<std::size_t> reading = word.read(byte);
  const std::optional<std::size_t> size = co_await with_timeout(std::move(reading), carrier_patience);
  if (size != 1)
    throw Error("slirp4netns does not start: {}", join(split_list(read_at(output.get(), 0, 1000), "\n"), "; "));
}

void JobNetwork::inside(const std::function<void()>& work) const {
  if (::setns(own_.get(), CLONE_NEWNET) != 0) throw_errno("enter the job's network");
  try {
    work();
  } catch (...) {
    return_to_host();
    throw;
  }
  return_to_host();
}

void JobNetwork::return_to_host() const {
  if (::setns(host_.get(), CLONE_NEWNET) != 0) throw_errno("leave the job's network");
}

}  // namespace harrier::executors
