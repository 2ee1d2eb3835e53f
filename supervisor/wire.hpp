#pragma once

#include "base/os/messages.hpp"
#include "base/text/json_records.hpp"
#include "devices/records.hpp"
#include "link/supervisor.hpp"

// Between a worker and its supervisor, which are always of one version. The supervisor speaks first, with the placement
// and the job's view. After that the worker sends requests: a name, plain words, and as the last file a socket for the
// replies, whose closing cancels the request. So the supervisor parses nothing but numbers. On that socket come any
// remarks, and then the answer or the refusal.
namespace harrier::supervisor {

inline constexpr const char* remark_reply = "remark";
inline constexpr const char* answer_reply = "answer";
inline constexpr const char* refusal_reply = "refusal";

inline Message message_of(std::vector<std::string> words, Fd file = {}) {
  Message message{std::move(words)};
  if (file) message.files.push_back(std::move(file));
  return message;
}

}  // namespace harrier::supervisor

namespace harrier::devices {
HARRIER_JSON_RECORD(CpuShare, cpus, memory_nodes)
}

namespace harrier::container {
HARRIER_JSON_RECORD(PrivateFolder, path, on_host, shared, read_only)
}  // namespace harrier::container

namespace harrier::link {
HARRIER_JSON_RECORD(Placement, work_folder, user, home, profile, is_privileged, engine_socket, engine_address,
                    shortfalls, failure)
HARRIER_JSON_RECORD(BuiltSandbox, hides_other_devices, private_folders, build_cgroup, cpu_share)
}  // namespace harrier::link
