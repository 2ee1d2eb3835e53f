// A step's networks and volumes.
#include <algorithm>

#include "container/requests/request_fields.hpp"
#include "container/view/creation.hpp"

namespace harrier::container {
namespace {

class NamedCreation {
 public:
  NamedCreation(JobEngine* engine, ItemKind kind, const std::string& api_version, Json request)
      : engine_(*engine),
        view_(engine->view()),
        kind_(kind),
        path_(api_version + '/' + plural_of(kind) + "/create"),
        name_(json_string(request, "Name")),
        request_(std::move(request)) {
    engine_.add_labels(request_, engine_.keeps_deployments());
  }

  Task<Json> run() {
    const std::vector<SeenItem> items = co_await view_.survey(kind_);
    const SeenItem* seen = view_.pick(items, name_);
    Json reply;
    // The engine then says that the network exists, or hands out the volume.
    if (seen != nullptr && seen->shown_name == name_ && (kind_ == ItemKind::volume || view_.lists(*seen))) {
      reply = co_await post_as(seen->name);
      co_return reply;
    }
    const bool is_of_compose = json_object(request_, "Labels").contains("com.docker.compose.project");
    if (!is_of_compose || engine_.keeps_deployments()) co_await view_.announce();
    // Jobs of one workflow bring a project up at the same moment, so only a deployment tries for the plain name.
    const bool is_free = std::ranges::count(items, name_, &Item::name) == 0;
    std::exception_ptr overlap;
    try {
      if (name_.empty() || (is_free && (!is_of_compose || engine_.keeps_deployments())))
        reply = co_await post_plainly();
      if (reply.is_null()) reply = co_await post_as(with_suffix(name_, engine_.id()));
    } catch (const EngineRefusal& refusal) {
      if (is_of_compose || !(contains(refusal.what(), "overlaps") || contains(refusal.what(), "subnet"))) throw;
      overlap = std::current_exception();
    }
    if (overlap) reply = co_await share_namesake(overlap);
    co_return reply;
  }

 private:
  Task<Json> post_as(std::string name) {
    set_field(request_, "Name", name);
    request_["Labels"][std::string(name_label)] = name;
    Json reply = co_await engine_.engine().post(path_, dump_json(request_));
    view_.note(kind_, json_string(reply, "Name", name));
    co_return reply;
  }

  /// Null if a neighbour has just taken the name.
  Task<Json> post_plainly() {
    Json reply;
    if (kind_ == ItemKind::network) {
      const bool is_reserved = co_await view_.reserve_network_name(name_);
      if (!is_reserved) co_return reply;
    }
    try {
      reply = co_await post_as(name_);
    } catch (const EngineRefusal& refusal) {
      if (!is_about_taken_name(refusal) || contains(refusal.what(), "subnet")) throw;
    }
    // Docker hands out a volume that exists.
    if (kind_ == ItemKind::volume && json_string(json_object(reply, "Labels"), job_label) != engine_.id()) reply = {};
    co_return reply;
  }

  /// No two networks can have one subnet, so jobs that ask for the same name and subnet share one, as kind's do.
  Task<Json> share_namesake(std::exception_ptr overlap) {
    const std::vector<SeenItem> items = co_await view_.survey(kind_);
    const auto namesake = std::ranges::find(items, name_, &SeenItem::shown_name);
    if (kind_ != ItemKind::network || namesake == items.end()) std::rethrow_exception(overlap);
    co_await view_.adopt(*namesake);
    Json reply{{"Id", namesake->id}, {"Warning", ""}};
    co_return reply;
  }

  JobEngine& engine_;
  EngineView& view_;
  ItemKind kind_;
  std::string path_;
  std::string name_;
  Json request_;
};

}  // namespace

Task<Json> create_named(JobEngine* engine, ItemKind kind, std::string api_version, Json request) {
  if (kind == ItemKind::volume && !json_object(request, "DriverOpts").empty())
    engine->passthrough.move_driver_options(object_field(request, "DriverOpts"));
  NamedCreation creation(engine, kind, api_version, std::move(request));
  Json reply = co_await creation.run();
  co_return reply;
}

}  // namespace harrier::container
