#include "container/engine/engine_host.hpp"

#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/process.hpp"
#include "container/engine/client_config.hpp"

namespace harrier::container {
namespace {

/// Files are named only by this process's own variables, which are none that a job can write.
StringMap clients_environment(const StringMap& for_steps) {
  StringMap environment = current_environment();
  environment["DOCKER_HOST"] = value_or_empty(for_steps, "DOCKER_HOST");
  return environment;
}

class LocalEngineHost final : public EngineHost {
 public:
  LocalEngineHost(const Settings& settings, const StringMap& environment, fs::path marker, TaskGroup* tunnels)
      : marker_(std::move(marker)), tunnels_(tunnels) {
    try {
      if (!settings.enabled)
        throw EngineDown("This job needs Docker, which this runner's operator has turned off (docker.enabled).");
      named_ = find_engine(settings.host, clients_environment(environment));
      std::error_code missing;
      if (fs::is_socket(named_.socket, missing)) socket_ = fs::canonical(named_.socket, missing);
      if (!socket_.empty()) socket_folder_ = pin_folder(socket_.parent_path());
    } catch (const EngineDown& error) {
      refusal_ = error.what();
    }
  }

  const fs::path& socket() const override { return socket_; }
  std::string address() const override {
    if (!refusal_.empty()) return {};
    return socket_.empty() ? named_.text() : socket_.string();
  }

  Fd connect() override {
    if (!named_.host.empty()) return connect_to_engine(named_, tunnels_);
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

  void note_mounted(const std::vector<std::string>& paths) override {
    if (paths.empty()) return remove_tree(mounts_note(marker_));
    write_file_atomically(mounts_note(marker_), join(paths, "\n"), 0600, Durability::process_crash);
  }

  StringMap proxies() override { return client_proxies(current_environment(), address()); }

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
                     .arguments = client_command(),
                     .environment = current_environment(),
                     .descriptors = {build.context.get(), ends.second.get(), ends.second.get()}};
    spec.arguments.insert(spec.arguments.end(),
                          {"build", "--progress=plain", "--tag=" + build.tag, "--file=" + build.dockerfile, "-"});
    if (!build.cgroup.empty()) spec.arguments.insert(spec.arguments.end() - 1, "--cgroup-parent=" + build.cgroup);
    for (const char* name : {"DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY"}) spec.environment.erase(name);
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
  std::vector<std::string> client_command() const {
    if (named_.host.empty()) return {"docker", "--host=unix://" + path_for_others(way_to_socket()).string()};
    std::vector<std::string> words{"docker", "--host=" + named_.text()};
    if (!named_.tls) return words;
    const EngineAddress::Tls& tls = *named_.tls;
    words.insert(words.end(), {tls.verifies ? "--tlsverify" : "--tls", "--tlscacert=" + tls.authority.string(),
                               "--tlscert=" + tls.certificate.string(), "--tlskey=" + tls.key.string()});
    return words;
  }

  /// Through its folder on the host, the socket stays in reach when the job's proxy is mounted in its place.
  fs::path way_to_socket() const {
    if (!refusal_.empty()) throw EngineDown(refusal_);
    return socket_folder_ ? path_through(socket_folder_) / socket_.filename() : named_.socket;
  }

  EngineAddress named_;
  fs::path socket_;
  Fd socket_folder_;
  /// Why the job can have no engine at all.
  std::string refusal_;
  fs::path marker_;
  Fd marker_lock_;
  TaskGroup* tunnels_;
};

}  // namespace

std::unique_ptr<EngineHost> make_engine_host(const Settings& settings, const StringMap& environment, fs::path marker,
                                             TaskGroup* tunnels) {
  return std::make_unique<LocalEngineHost>(settings, environment, std::move(marker), tunnels);
}

fs::path mounts_note(const fs::path& marker) {
  return marker.parent_path() / "deployed-mounts";
}

fs::path engine_marker(const fs::path& runner_folder) {
  return runner_folder / "containers.lock";
}

std::vector<fs::path> noted_as_mounted(const fs::path& marker) {
  const std::vector<std::string> lines = split_list(read_file_if_present(mounts_note(marker)).value_or(""), "\n");
  return {lines.begin(), lines.end()};
}

}  // namespace harrier::container
