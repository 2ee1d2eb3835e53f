#pragma once

#include "base/text/json_fwd.hpp"
#include "container/engine/engine_address.hpp"
#include "container/engine/engine_wire.hpp"

namespace harrier::container {

/// Takes lines for a job's log.
using Say = std::function<void(std::string_view)>;

/// The engine answered with an error; what() is its message.
class EngineRefusal : public Error {
 public:
  EngineRefusal(int code, const std::string& message) : Error(message), status(code) {}
  int status;
};

struct EngineFacts {
  /// "Docker" or "Podman".
  std::string product;
  std::string version;
  /// The one that both sides speak, as in "1.41".
  std::string api_version;
  /// As images spell it: amd64, arm64, riscv64.
  std::string architecture;
  /// It speaks API 1.53, which says where an image came from.
  bool tells_origins = false;

  bool is_podman() const { return product == "Podman"; }
};

/// Reads the reply to /version. Throws EngineDown if the engine is too old.
EngineFacts negotiate(const Json& version);

/// A client of the Docker Engine API. Calls throw EngineDown or EngineRefusal.
class Engine {
 public:
  /// `address` is for messages.
  Engine(std::string address, std::function<Fd()> connect)
      : address_(std::move(address)), connect_(std::move(connect)) {}
  /// Its calls must run inside `tunnels`.
  Engine(const EngineAddress& address, TaskGroup* tunnels)
      : Engine(address.text(), [address, tunnels] { return connect_to_engine(address, tunnels); }) {}

  /// Asks the engine what it is, and agrees on a version. The first call of any other kind does so too.
  Task<> greet();
  const EngineFacts& facts() const { return facts_; }

  /// For a reply that streams. The caller sets the deadline. A path may begin with a version of its own.
  Task<std::unique_ptr<EngineReply>> open(EngineRequest request);
  /// These have a deadline, and give null for a reply that is not JSON.
  Task<Json> get(std::string path);
  /// Outlasts a cancellation for a while, so that clean-up finds whatever it creates.
  Task<Json> post(std::string path, std::string body = {});
  /// What is gone already is no error.
  Task<> remove(std::string path);

  /// With its processes and anonymous volumes.
  Task<> remove_container(std::string id);
  /// Detaches whatever is still on it.
  Task<> remove_network(std::string id);
  /// The exit code, once the container has stopped.
  Task<int> wait_for_exit(std::string id);
  /// Says what the container has printed.
  Task<> show_logs(std::string id, Say say);

 private:
  Task<Json> exchange(EngineRequest request);
  Task<Json> call(EngineRequest request);
  Task<> read_logs(std::string id, Say say);

  std::string address_;
  std::function<Fd()> connect_;
  EngineFacts facts_;
};

/// In the base64 that the engine wants: the URL alphabet, with padding.
std::string header_of(const Json& value);
/// For an event of a pull or a build.
void throw_if_failure(const Json& event);
/// `filters=...` for a query.
std::string filter_query(std::string_view name, std::string_view value);

}  // namespace harrier::container
