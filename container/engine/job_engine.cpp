#include "container/engine/job_engine.hpp"

#include <algorithm>

#include "base/crypto/crypto.hpp"
#include "base/net/proxy.hpp"
#include "container/engine/sweep.hpp"
#include "container/requests/request_fields.hpp"
#include "container/view/engine_view.hpp"
#include "container/view/published_ports.hpp"

namespace harrier::container {

JobEngine::JobEngine(JobAccess access, StringMap environment, EngineHost* host)
    : access_(std::move(access)),
      environment_(std::move(environment)),
      host_(*host),
      id_(make_uuid().substr(0, job_id_length)),
      view_(std::make_unique<EngineView>(this)),
      published_(std::make_unique<PublishedPorts>(this)) {}

JobEngine::~JobEngine() = default;

void JobEngine::hide_passwords_of(const StringMap& proxies) const {
  for (const auto& [name, value] : proxies) {
    const std::vector<std::string> passwords = ProxySettings{.http = value}.passwords();
    if (on_secret) std::ranges::for_each(passwords, on_secret);
  }
}

Task<> JobEngine::connect() {
  const Mutex::Turn turn = co_await connecting_.lock();
  if (engine_) co_return;
  Engine engine(host_.address(), [this] { return host_.connect(); });
  co_await engine.greet();
  const Json info = co_await engine.get("/info");
  passthrough.learn_engine(info, settings().nvidia, value_or_empty(environment_, "PATH"));
  passthrough.allows_other_devices = settings().allow_privileged;
  builds.learn_engine(info, engine.facts().is_podman());
  proxies_ = host_.proxies();
  hide_passwords_of(proxies_);
  host_.note_use("");
  engine_ = std::move(engine);
}

void JobEngine::add_labels(Json& request, bool stays) const {
  Json& labels = object_field(request, "Labels");
  labels[std::string(job_label)] = id_;
  // Empty and not absent, since an image that was committed from a job's container has these too.
  for (const auto& [name, value] : access_.labels) labels[name] = stays ? "" : value;
}

Task<std::size_t> JobEngine::remove_all() {
  std::string label = fmt::format("{}={}", runner_label, value_or_empty(access_.labels, runner_label));
  IsSpared is_anothers = [own = value_or_empty(access_.labels, state_id_label)](const StringMap& labels) {
    const std::string id = value_or_empty(labels, state_id_label);
    return !id.empty() && id != own;
  };
  const std::size_t count = co_await sweep_labelled(&engine(), std::move(label), std::move(is_anothers));
  if (keeps_deployments()) co_return count;
  const std::vector<std::string> anonymous = co_await view_->remove_unlabelled_volumes(false);
  co_return count + anonymous.size();
}

void JobEngine::forget_use() {
  host_.forget_use();
  engine_.reset();
}

}  // namespace harrier::container
