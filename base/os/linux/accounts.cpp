#include "base/os/accounts.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace harrier {
namespace {

std::optional<std::uint32_t> id_in(const std::string& word) {
  const std::optional<std::int64_t> number = parse_integer(word);
  if (!number || !std::in_range<std::uint32_t>(*number)) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

}  // namespace

UserId own_user_id() {
  return ::geteuid();
}

std::optional<User> find_user_by_id(UserId id) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(1 << 16);
  if (::getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr) return std::nullopt;
  return find_user(entry.pw_name);
}

std::optional<User> find_user_by_name_or_id(const std::string& word) {
  if (std::optional<User> user = find_user(word)) return user;
  const std::optional<UserId> id = id_in(word);
  return id ? find_user_by_id(*id) : std::nullopt;
}

std::optional<GroupId> find_group(const std::string& word) {
  group entry{};
  group* found = nullptr;
  // It must hold the name of every member.
  std::vector<char> buffer(1 << 16);
  while (::getgrnam_r(word.c_str(), &entry, buffer.data(), buffer.size(), &found) == ERANGE)
    buffer.resize(buffer.size() * 4);
  return found != nullptr ? std::optional(entry.gr_gid) : id_in(word);
}

std::optional<UserId> owner_of_entry(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  return status.st_uid;
}

std::optional<UserId> user_behind(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer.uid;
}

}  // namespace harrier
