// Each job drops its claims before it reads those of the others. So of two users that end at once, at least one finds
// no claim, and removes what they shared.
#include "container/engine/sweep.hpp"

#include <algorithm>
#include <set>

#include "base/text/encoding.hpp"
#include "container/engine/engine_items.hpp"
#include "container/settings.hpp"

namespace harrier::container {
namespace {

class Sweep {
 public:
  Sweep(Engine* engine, std::string label, IsSpared is_spared)
      : engine_(engine), label_(std::move(label)), is_spared_(std::move(is_spared)) {}

  Task<std::size_t> run() {
    std::vector<Item> containers = co_await list_ended(ItemKind::container);
    co_await remove_all(std::move(containers));
    const std::vector<Item> volumes = co_await list_ended(ItemKind::volume);
    std::vector<Item> rest = co_await list_ended(ItemKind::network);
    std::vector<Item> claims;
    for (const Item& volume : volumes) (volume.is_claim() ? claims : rest).push_back(volume);
    for (const Item& claim : claims) borrowed_.insert(claim.label(claim_label));
    borrowed_.erase(std::string(presence_claim));
    co_await remove_all(std::move(claims));
    if (!rest.empty() || !borrowed_.empty()) co_await remove_unused(std::move(rest));
    if (!failure_.empty()) throw Error(failure_);
    co_return count_;
  }

 private:
  Task<std::vector<Item>> list_ended(ItemKind kind) {
    std::vector<Item> items = co_await list_items(engine_, kind, label_);
    if (is_spared_) std::erase_if(items, [this](const Item& item) { return is_spared_(item.labels); });
    co_return items;
  }

  Task<> add_borrowed(ItemKind kind, const Claims* claims, std::vector<Item>* items) {
    std::string label(name_label);
    const std::vector<Item> others = co_await list_items(engine_, kind, std::move(label));
    for (const Item& other : others) {
      const bool is_listed = std::ranges::any_of(*items, [&](const Item& item) { return item.key() == other.key(); });
      if (!is_listed && borrowed_.contains(other.key()) && !other.label(runner_label).empty() &&
          !claims->is_running(other.label(job_label)))
        items->push_back(other);
    }
  }

  Task<> remove_unused(std::vector<Item> items) {
    const Claims claims = co_await Claims::read(engine_);
    if (!borrowed_.empty()) {
      co_await add_borrowed(ItemKind::network, &claims, &items);
      co_await add_borrowed(ItemKind::volume, &claims, &items);
    }
    const std::vector<Item> containers = co_await list_items(engine_, ItemKind::container);
    std::erase_if(items, [&](const Item& item) {
      const auto uses_it = [&item](const Item& container) { return container.uses(item); };
      return !item.name.starts_with(job_network_prefix) &&
             (claims.is_claimed(item) || std::ranges::any_of(containers, uses_it));
    });
    co_await remove_all(std::move(items));
  }

  Task<> remove_all(std::vector<Item> items) {
    const Loop loop = co_await current_loop;
    TaskGroup removals(loop);
    for (const Item& item : items) removals.spawn(remove_one(&item));
    co_await removals.join();
  }

  Task<> start_removing(const Item& item) {
    if (item.kind == ItemKind::container) return engine_->remove_container(item.id);
    if (item.kind == ItemKind::network) return engine_->remove_network(item.id);
    return engine_->remove("/volumes/" + percent_encode(item.id));
  }

  Task<> remove_one(const Item* item) {
    try {
      co_await start_removing(*item);
      if (!item->is_claim()) ++count_;
    } catch (const EngineRefusal& refusal) {
      if (failure_.empty()) failure_ = fmt::format("Cannot remove {}: {}", item->key(), refusal.what());
    }
  }

  Engine* engine_;
  std::string label_;
  IsSpared is_spared_;
  std::set<std::string> borrowed_;
  std::size_t count_ = 0;
  std::string failure_;
};

}  // namespace

Task<std::size_t> sweep_labelled(Engine* engine, std::string label, IsSpared is_spared) {
  Sweep sweep(engine, std::move(label), std::move(is_spared));
  const std::size_t count = co_await sweep.run();
  co_return count;
}

Task<std::vector<std::string>> deployed_mounts(Engine* engine, std::vector<fs::path> folders) {
  const std::vector<Item> containers = co_await list_items(engine, ItemKind::container, std::string(job_label));
  const std::vector<Item> volumes = co_await list_items(engine, ItemKind::volume);
  std::vector<std::string> paths;
  for (const Item& container : containers) {
    if (!container.label(runner_label).empty()) continue;
    for (const Json& mount : json_array(container.entry, "Mounts")) paths.push_back(json_string(mount, "Source"));
    for (const Item& volume : volumes) {
      if (container.uses(volume)) paths.push_back(json_string(json_object(volume.entry, "Options"), "device"));
    }
  }
  std::erase_if(paths, [&folders](const std::string& path) {
    return std::ranges::none_of(folders, [&path](const fs::path& folder) { return is_within(path, folder); });
  });
  co_return paths;
}

}  // namespace harrier::container
