#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>

// Between a worker and the step helper in its job container, which is of the same version. Each message is one byte
// and some descriptors.
//   The helper's greeting: a file of its uid, its gid and its variables; then a listening socket, if it was given a
//   port. A step: a file of its folder, its number of arguments, the arguments and its variables; its three streams;
//   and the socket for its keeper.
// The entries of both files end in NUL.
namespace harrier::executors {

inline constexpr int most_passed_descriptors = 5;

inline bool send_descriptors(int socket, const int* descriptors, int count) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(most_passed_descriptors * sizeof(int))] = {};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_SPACE(count * sizeof(int))};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(count * sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors, count * sizeof(int));
  return ::sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

/// Returns how many came; none once the other side is gone.
inline int receive_descriptors(int socket, int (&descriptors)[most_passed_descriptors]) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof descriptors)] = {};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  if (::recvmsg(socket, &message, MSG_CMSG_CLOEXEC) != 1) return 0;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return 0;
  const std::size_t size = std::min<std::size_t>(header->cmsg_len - CMSG_LEN(0), sizeof descriptors);
  std::memcpy(descriptors, CMSG_DATA(header), size);
  return static_cast<int>(size / sizeof(int));
}

}  // namespace harrier::executors
