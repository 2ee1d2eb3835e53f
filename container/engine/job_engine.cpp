#include "container/engine/job_engine.hpp"

#include "base/text/json.hpp"
#include "container/requests/request_fields.hpp"

namespace harrier::container {

Task<> JobEngine::connect() {
  const Mutex::Turn turn = co_await connecting_.lock();
  if (engine_) co_return;
  Engine engine(host_.address(), [this] { return host_.connect(); });
  co_await engine.greet();
  const Json info = co_await engine.get("/info");
  passthrough.learn_engine(info, settings().nvidia, value_or_empty(environment_, "PATH"));
  passthrough.allows_other_devices = settings().allow_privileged;
  host_.note_use("");
  engine_ = std::move(engine);
}

void JobEngine::add_labels(Json& request) const {
  object_field(request, "Labels").update(access_.labels);
}

std::vector<std::string> JobEngine::admit(Json& request, Passthrough::Devices devices) const {
  add_labels(request);
  return passthrough.apply(request, devices);
}

Task<std::size_t> JobEngine::remove_all() {
  return engine().remove_labelled(fmt::format("{}={}", runner_label, value_or_empty(access_.labels, runner_label)));
}

void JobEngine::forget_use() {
  host_.forget_use();
  engine_.reset();
}

}  // namespace harrier::container
