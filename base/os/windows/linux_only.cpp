// What only containers, private networks, spare workers and `harrier shell` ask for. Nothing on Windows leads here.
#include "base/error.hpp"
#include "base/os/accounts.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/ports.hpp"
#include "base/os/sockets.hpp"
#include "base/os/terminal.hpp"

namespace harrier {
namespace {

[[noreturn]] void refuse() {
  throw Error("this works only on Linux");
}

}  // namespace

std::optional<GroupId> find_group(const std::string&) {
  refuse();
}
std::optional<UserId> user_behind(const Fd&) {
  refuse();
}
bool root_can_raise_limits() {
  refuse();
}
Fd pin_folder_without_links(const fs::path&) {
  refuse();
}
fs::path path_through_number(int) {
  refuse();
}
void put_in_place_of(int, const Fd&) {
  refuse();
}
void rename_in_command_line(std::string_view, std::string_view) {
  refuse();
}
bool has_other_threads() {
  refuse();
}
void restart_program() {
  refuse();
}
std::vector<fs::path> paths_matching(const fs::path&) {
  refuse();
}
Task<> AsyncFd::writable() {
  refuse();
}
Fd listen_on(const Endpoint&) {
  refuse();
}
Task<AsyncFd> connect_to(Endpoint) {
  refuse();
}
Endpoint own_endpoint(int) {
  refuse();
}
std::set<Endpoint> listening_endpoints() {
  refuse();
}
Task<Datagram> receive_datagram(AsyncFd*) {
  refuse();
}
void send_datagram(int, const Datagram&) {
  refuse();
}
std::optional<int> interface_mtu(std::string_view) {
  refuse();
}
PseudoTerminal open_pseudo_terminal(TerminalSize) {
  refuse();
}
void join_terminal(const Fd&, const Fd&) {
  refuse();
}

}  // namespace harrier
