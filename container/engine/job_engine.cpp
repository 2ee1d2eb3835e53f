#include "container/engine/job_engine.hpp"

#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/text/json.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {

fs::path engine_marker(const fs::path& runner_folder) {
  return runner_folder / "containers.lock";
}

JobEngine::JobEngine(JobAccess access, StringMap environment, fs::path marker)
    : access_(std::move(access)), environment_(std::move(environment)), marker_(std::move(marker)) {
  try {
    const fs::path named = find_engine_socket(settings().host, environment_);
    const FileAccess own_rights;
    std::error_code missing;
    if (settings().enabled && fs::is_socket(named, missing)) socket_ = fs::canonical(named, missing);
    if (!socket_.empty()) socket_folder_ = pin_folder(socket_.parent_path());
  } catch (const EngineDown&) {
    // connect() says why, if the job needs the engine.
  }
}

Task<> JobEngine::connect() {
  const Mutex::Turn turn = co_await connecting_.lock();
  if (engine_) co_return;
  if (!settings().enabled)
    throw Error("This job needs Docker, which this runner's operator has turned off (docker.enabled).");
  // Through its folder on the host, the socket stays in reach when the job's proxy is mounted in its place.
  Engine engine(socket_folder_ ? path_through(socket_folder_) / socket_.filename()
                               : find_engine_socket(settings().host, environment_));
  try {
    co_await engine.greet();
  } catch (const EngineDown& error) {
    if (!socket_folder_) throw;
    throw EngineDown(replace_all(error.what(), engine.socket().string(), socket_.string()));
  }
  const Json info = co_await engine.get("/info");
  const FileAccess own_rights;
  passthrough.learn_engine(info, settings().nvidia, value_or_empty(environment_, "PATH"));
  marker_lock_ = try_lock_file(marker_);
  engine_ = std::move(engine);
}

bool JobEngine::is_used() const {
  const FileAccess own_rights;
  return engine_ || is_file(marker_);
}

void JobEngine::add_labels(Json& request) const {
  object_field(request, "Labels").update(access_.labels);
}

std::vector<std::string> JobEngine::admit(Json& request, Passthrough::Devices devices) const {
  add_labels(request);
  const FileAccess own_rights;
  return passthrough.apply(request, devices);
}

void JobEngine::note_image(const std::string& image) const {
  const FileAccess own_rights;
  write_file(marker_, image, 0600);
}

std::string JobEngine::noted_image() const {
  const FileAccess own_rights;
  return read_attribute(marker_);
}

Task<std::size_t> JobEngine::remove_all() {
  return engine().remove_labelled(fmt::format("{}={}", runner_label, value_or_empty(access_.labels, runner_label)));
}

void JobEngine::forget_use() {
  const FileAccess own_rights;
  remove_tree(marker_);
  marker_lock_.close();
  engine_.reset();
}

}  // namespace harrier::container
