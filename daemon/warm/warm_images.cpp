#include "daemon/warm/warm_images.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text/json.hpp"
#include "container/images/images.hpp"
#include "daemon/resources/disk_floor.hpp"

namespace harrier::daemon {
namespace {

constexpr Duration between_visits = std::chrono::seconds(15);
constexpr Duration after_failed_pull = std::chrono::minutes(5);

Task<Json> inspect_image(container::Engine* engine, std::string name) {
  container::Images images(engine, {});
  Json details = co_await images.inspect(std::move(name));
  co_return details;
}

}  // namespace

void WarmImages::prepare_job(const JobPlace& job, link::Assignment& assignment) const {
  assignment.warm.keeps_images = is_kept_ && !job.pool.warm.images.empty();
  for (const PulledImage& image : pulled_) {
    if (assignment.warm.keeps_images && image.engine == job.pool.docker.host)
      assignment.warm.images[image.id] = image.size;
  }
}

Task<> WarmImages::end_job(JobPlace job, bool /*lost*/) {
  busy_.erase(job.folder.path());
  if (!is_kept_) co_return;
  for (const container::ImageUse& use : job.warm.used_images) note(job.pool, use, true);
  if (!job.pool.warm.images.empty()) job_ended_.notify_all();
}

bool WarmImages::is_busy(std::string RunningJob::* member, const std::string& value) const {
  return std::ranges::any_of(busy_, [&](const auto& entry) { return entry.second.*member == value; });
}

/// A name that the engine had before is the operator's, and stays so when a pull renews it.
void WarmImages::note(const config::Pool& pool, const container::ImageUse& use, bool is_by_job) {
  bool is_ours = use.earlier_id.empty();
  for (PulledImage& image : pulled_) {
    if (image.engine != pool.docker.host) continue;
    if (image.id == use.id && is_by_job) image.used_at = unix_milliseconds();
    if (image.name != use.name || image.id == use.id) continue;
    is_ours = is_ours || image.id == use.earlier_id;
    image.name.clear();
  }
  const auto is_it = [&](const PulledImage& image) {
    return image.engine == pool.docker.host && image.name == use.name;
  };
  if (is_ours && !use.id.empty() && std::ranges::none_of(pulled_, is_it))
    pulled_.push_back({pool.docker.host, pool.name, use.name, use.id, 0, unix_milliseconds()});
  save();
}

void WarmImages::forget(const PulledImage& image) {
  std::erase_if(pulled_, [&image](const PulledImage& each) {
    return each.engine == image.engine && each.name == image.name && each.id == image.id;
  });
  save();
}

void WarmImages::save() const {
  try {
    state_.save_pulled_images(pulled_);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

Task<> WarmImages::keep() {
  try {
    pulled_ = state_.load_pulled_images();
  } catch (const Error& error) {
    log_warning("{}; the images that it lists stay", set_aside_if_damaged(error));
  }
  is_kept_ = true;
  // The jobs of an earlier daemon are adopted first.
  co_await yield_now();
  for (;;) {
    std::vector<config::Pool> pools;
    Duration wait = between_visits;
    for (const config::Pool* pool : settings_.config().all_pools()) {
      if (!pool->warm.images.empty()) pools.push_back(*pool);
      wait = std::min(wait, pool->warm.image_refresh);
    }
    for (const config::Pool& pool : pools) co_await visit(pool);
    Task<> waiting = wait_for_news();
    co_await with_timeout(std::move(waiting), wait);
  }
}

Task<> WarmImages::wait_for_news() {
  co_await race(job_ended_.wait(), settings_.changed.wait());
}

Task<> WarmImages::visit(config::Pool pool) {
  const Loop loop = co_await current_loop;
  try {
    TaskGroup tunnels(loop);
    const auto host = container::make_engine_host(pool.docker, settings_.environment().for_harrier, {}, &tunnels);
    co_await tunnels.run(look_after(&pool, host.get()));
  } catch (const Error& error) {
    log_debug("warm images: {}", error.what());
  }
}

Task<> WarmImages::look_after(const config::Pool* pool, container::EngineHost* host) {
  container::Engine engine(host->address(), [host] { return host->connect(); });
  std::vector<fs::path> data_folders;
  if (!host->socket().empty()) data_folders = co_await find_data_folders(&engine);
  co_await make_room(pool, &engine, data_folders);
  for (const std::string& listed : pool->warm.images) {
    const std::string name =
        container::ImageName::parse(container::rewrite_image(listed, pool->docker.rewrites)).text();
    const bool is_low = !find_shortage(data_folders, settings_.config().disks.min_free).empty();
    if (is_low || is_busy(&RunningJob::pool, pool->name) || SteadyClock::now() < next_pulls_[{pool->docker.host, name}])
      continue;
    co_await pull(pool, name, &engine, host);
    co_await make_room(pool, &engine, data_folders);
  }
}

Task<> WarmImages::pull(const config::Pool* pool, std::string name, container::Engine* engine,
                        container::EngineHost* host) {
  container::Images images(engine,
                           {.host = host,
                            .stall_limit = pool->docker.pull_stall,
                            .on_use = [this, pool](const container::ImageUse& use) { note(*pool, use, false); }});
  container::WantedImage wanted{.name = name, .policy = container::PullPolicy::always};
  container::Say ignore = [](std::string_view) {};
  Duration wait = pool->warm.image_refresh;
  try {
    co_await images.provide(std::move(wanted), std::move(ignore));
    ++totals_[pool->name].image_work["pulled"];
  } catch (const Error& error) {
    log_warning("cannot pull {} ahead, so a job that needs it will: {}", name, error.what());
    ++totals_[pool->name].image_work["failed"];
    wait = std::min(wait, after_failed_pull);
  }
  next_pulls_[{pool->docker.host, name}] = SteadyClock::now() + wait;
}

/// Also forgets those that the operator has removed or replaced.
Task<> WarmImages::measure(std::string host, container::Engine* engine) {
  const std::vector<PulledImage> images = pulled_;
  for (const PulledImage& image : images) {
    if (image.engine != host) continue;
    std::string name = image.name.empty() ? image.id : image.name;
    const Json details = co_await inspect_image(engine, std::move(name));
    const bool is_tagged_anew = image.name.empty() && !json_strings(details, "RepoTags").empty();
    // A job may have pulled it again, and says so only at its end.
    if ((json_string(details, "Id") != image.id || is_tagged_anew) && !is_busy(&RunningJob::engine, host))
      forget(image);
    for (PulledImage& each : pulled_) {
      if (each.id == json_string(details, "Id")) each.size = json_integer(details, "Size");
    }
  }
}

Task<> WarmImages::make_room(const config::Pool* pool, container::Engine* engine, std::vector<fs::path> data_folders) {
  // A job may have pulled an image that it has not used yet.
  const std::string& host = pool->docker.host;
  const bool was_busy = is_busy(&RunningJob::engine, host);
  co_await measure(host, engine);
  if (was_busy) co_return;
  std::vector<PulledImage> images = pulled_;
  std::erase_if(images, [&host](const PulledImage& image) { return image.engine != host; });
  std::ranges::sort(images, {}, [](const PulledImage& image) { return std::pair(!image.name.empty(), image.used_at); });
  std::uint64_t size = 0;
  for (const PulledImage& image : images) size += image.pool == pool->name ? image.size : 0;
  for (const PulledImage& image : images) {
    const bool is_over = image.pool == pool->name && pool->warm.image_limit != 0 && size > pool->warm.image_limit;
    const bool is_low = !find_shortage(data_folders, settings_.config().disks.min_free).empty();
    if (is_busy(&RunningJob::engine, host) || !(image.name.empty() || is_over || is_low)) continue;
    const bool is_removed = co_await remove(image, engine);
    if (is_removed && image.pool == pool->name) size -= image.size;
    if (is_removed) next_pulls_[{host, image.name}] = SteadyClock::now() + pool->warm.image_refresh;
  }
}

/// By its name and without force, so that the engine keeps what has another name or a container.
Task<bool> WarmImages::remove(PulledImage image, container::Engine* engine) {
  const std::string name = image.name.empty() ? image.id : image.name;
  try {
    co_await engine->remove("/images/" + name);
  } catch (const container::EngineRefusal& refusal) {
    log_debug("{} stays: {}", name, refusal.what());
    co_return false;
  }
  log_info("removed the image {}, which Harrier had pulled", name);
  ++totals_[image.pool].image_work["removed"];
  forget(image);
  co_return true;
}

}  // namespace harrier::daemon
