#pragma once

#include "base/os/host.hpp"

// Users and groups by their numbers, for what names them in files.
namespace harrier {

UserId own_user_id();
std::optional<User> find_user_by_id(UserId id);
/// These take a name or a number, as `chown` and systemd do.
std::optional<User> find_user_by_name_or_id(const std::string& word);
std::optional<GroupId> find_group(const std::string& word);

/// Of the entry itself, even if it is a link. Nothing if it cannot be examined.
std::optional<UserId> owner_of_entry(const fs::path& path);
/// Who listens at the other end of a local socket. Nothing if that cannot be told.
std::optional<UserId> user_behind(const Fd& connection);

}  // namespace harrier
