#include "container/engine/engine_host.hpp"

#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"

namespace harrier::container {
namespace {

class LocalEngineHost final : public EngineHost {
 public:
  LocalEngineHost(const Settings& settings, const StringMap& environment, fs::path marker)
      : marker_(std::move(marker)) {
    try {
      if (!settings.enabled)
        throw EngineDown("This job needs Docker, which this runner's operator has turned off (docker.enabled).");
      named_ = find_engine_socket(settings.host, environment);
      std::error_code missing;
      if (fs::is_socket(named_, missing)) socket_ = fs::canonical(named_, missing);
      if (!socket_.empty()) socket_folder_ = pin_folder(socket_.parent_path());
    } catch (const EngineDown& error) {
      refusal_ = error.what();
    }
  }

  const fs::path& socket() const override { return socket_; }
  std::string address() const override { return socket_.empty() ? named_ : socket_; }

  Fd connect() override {
    const fs::path way = way_to_socket();
    try {
      return connect_to_engine(way);
    } catch (const EngineDown& error) {
      throw EngineDown(replace_all(error.what(), way.string(), address()));
    }
  }

  void note_use(const std::string& image) override {
    if (!marker_lock_) marker_lock_ = try_lock_file(marker_);
    if (!image.empty()) write_file(marker_, image, 0600);
  }

  std::optional<std::string> noted_use() override { return read_file_if_present(marker_); }

  void forget_use() override {
    remove_tree(marker_);
    marker_lock_.close();
  }

  Task<Credentials> stored_login(std::string server) override {
    if (!refusal_.empty()) throw EngineDown(refusal_);
    return stored_credentials(std::move(server), current_environment());
  }

  Task<std::optional<int>> build_with_client(ClientBuild build, Say say) override {
    const Loop loop = co_await current_loop;
    const std::optional<fs::path> client = find_trusted_program("docker", environment_variable("PATH"));
    if (!client) co_return std::nullopt;
    if (contains(build.dockerfile, "/")) throw Error("'{}' is no file of the build's context", build.dockerfile);
    rewind_file(build.context.get());
    std::pair<Fd, Fd> ends = make_socket_pair();
    ProcessSpec spec{.program = *client,
                     .arguments = {"docker", "--host", "unix://" + path_for_others(way_to_socket()).string(), "build",
                                   "--progress=plain", "--tag=" + build.tag, "--file=" + build.dockerfile, "-"},
                     .environment = current_environment(),
                     .descriptors = {build.context.get(), ends.second.get(), ends.second.get()}};
    spec.environment["DOCKER_BUILDKIT"] = "1";
    Process process = Process::spawn(loop, spec);
    ends.second.close();
    LineChannel output(loop, std::move(ends.first));
    for (;;) {
      const std::optional<std::string> line = co_await output.receive();
      if (!line) break;
      say(*line);
    }
    const int exit_code = co_await process.wait();
    co_return exit_code;
  }

 private:
  /// Through its folder on the host, the socket stays in reach when the job's proxy is mounted in its place.
  fs::path way_to_socket() const {
    if (!refusal_.empty()) throw EngineDown(refusal_);
    return socket_folder_ ? path_through(socket_folder_) / socket_.filename() : named_;
  }

  fs::path named_;
  fs::path socket_;
  Fd socket_folder_;
  /// Why the job can have no engine at all.
  std::string refusal_;
  fs::path marker_;
  Fd marker_lock_;
};

}  // namespace

std::unique_ptr<EngineHost> make_engine_host(const Settings& settings, const StringMap& environment, fs::path marker) {
  return std::make_unique<LocalEngineHost>(settings, environment, std::move(marker));
}

fs::path engine_marker(const fs::path& runner_folder) {
  return runner_folder / "containers.lock";
}

}  // namespace harrier::container
