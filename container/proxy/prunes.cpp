#include "container/proxy/prunes.hpp"

#include "container/view/engine_view.hpp"

namespace harrier::container {
namespace {

constexpr Duration prune_patience = std::chrono::minutes(30);

/// The engine runs one prune at a time, and a neighbour's must not fail this one.
Task<Json> prune_in_turn(Engine* engine, std::string path) {
  for (const SteadyClock::time_point start = SteadyClock::now();;) {
    try {
      EngineRequest request{.method = "POST", .path = path};
      const std::unique_ptr<EngineReply> reply = co_await engine->open(std::move(request));
      const std::string body = co_await reply->read_rest();
      co_return parse_json(body, "the engine's reply");
    } catch (const EngineRefusal& refusal) {
      if (elapsed_since(start) > prune_patience || !contains(refusal.what(), "already running")) throw;
    }
    co_await sleep_for(std::chrono::milliseconds(200));
  }
}

/// Each prune takes only what has all of one set of labels.
Task<std::set<std::vector<std::string>>> prunable_labels(JobEngine* engine, ItemKind kind) {
  const std::vector<SeenItem> items = co_await engine->view().survey(kind);
  const Claims claims = co_await Claims::read(&engine->engine());
  std::set<std::vector<std::string>> sets;
  for (const SeenItem& item : items) {
    if (item.standing != Standing::own && !(item.standing == Standing::deployed && engine->keeps_deployments()))
      continue;
    const std::string job = fmt::format("{}={}", job_label, item.label(job_label));
    if (kind == ItemKind::container) {
      sets.insert({job});
    } else if (!claims.is_claimed(item, engine->id())) {
      sets.insert({job, fmt::format("{}={}", name_label, item.label(name_label))});
    }
  }
  co_return sets;
}

bool prunes_named_volumes(const ApiCall& call) {
  Filters filters = call.filters();
  return is_switched_on(join(filters["all"], "")) || (!call.version().empty() && call.version() < "/v1.42");
}

void add_pruned(Json& total, const Json& pruned, const std::string& list) {
  for (const Json& name : json_array(pruned, list)) total[list].push_back(name);
  if (total.contains("SpaceReclaimed"))
    total["SpaceReclaimed"] = json_integer(total, "SpaceReclaimed") + json_integer(pruned, "SpaceReclaimed");
}

}  // namespace

Task<Json> prune(JobEngine* engine, ItemKind kind, ApiCall call) {
  const std::string plural = plural_of(kind);
  const std::string list = to_upper(plural.substr(0, 1)) + plural.substr(1) + "Deleted";
  Json total{{list, Json::array()}};
  if (kind != ItemKind::network) total["SpaceReclaimed"] = 0;
  const Filters asked = call.filters();
  const std::set<std::vector<std::string>> sets = co_await prunable_labels(engine, kind);
  for (const std::vector<std::string>& labels : sets) {
    Filters filters = asked;
    filters["label"].insert(filters["label"].end(), labels.begin(), labels.end());
    call.set_filters(filters);
    const Json pruned = co_await prune_in_turn(&engine->engine(), call.target());
    add_pruned(total, pruned, list);
  }
  if (kind == ItemKind::volume && !asked.contains("label")) {
    const std::vector<std::string> names =
        co_await engine->view().remove_unlabelled_volumes(prunes_named_volumes(call));
    for (const std::string& name : names) total[list].push_back(name);
  }
  co_return total;
}

Task<Json> prune_shared(JobEngine* engine, ApiCall call) {
  Filters filters = call.filters();
  if (call.part(0) == "images" && !filters.contains("until")) {
    const Claims claims = co_await Claims::read(&engine->engine());
    std::set<std::string> times;
    for (const Item& claim : claims.volumes) {
      if (claim.label(job_label) != engine->id()) times.insert(json_string(claim.entry, "CreatedAt"));
    }
    times.erase("");
    if (!times.empty()) filters["until"].push_back(*times.begin());
    call.set_filters(filters);
  }
  Json reply = co_await prune_in_turn(&engine->engine(), call.target());
  co_return reply;
}

}  // namespace harrier::container
