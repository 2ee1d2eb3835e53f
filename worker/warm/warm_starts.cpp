#include "worker/warm/warm_starts.hpp"

#include <algorithm>

namespace harrier::worker {
namespace {

/// These call the cache from their own process. Others hand its address on to where loopback is not the host's, as to
/// BuildKit's container.
constexpr std::array caching_actions{"actions/cache", "actions/setup-*", "astral-sh/setup-uv", "swatinem/rust-cache"};

}  // namespace

WarmStarts::WarmStarts(const Loop& loop, const JobInputs* job, const JobContexts* contexts,
                       const JobEnvironment* environment, link::Supervisor* supervisor, container::JobEngine* engine,
                       WarmParts parts)
    : loop_(loop),
      job_(*job),
      cache_copies_(supervisor->warm_store(link::WarmStore::Kind::cache)),
      engine_(*engine),
      http_(*parts.http),
      report_(*parts.report),
      checkout_(job, contexts, environment, &supervisor->warm_store(link::WarmStore::Kind::git), &report_.git) {
  if (job->assignment.warm.keeps_images) engine->on_image_use = std::bind_front(&WarmStarts::note_image, this);
}

void WarmStarts::listen(StepLog& log) {
  if (job_.assignment.warm.cache.path.empty()) return;
  const auto url = [this](const char* name) { return value_or_empty(job_.message.endpoint_data, name); };
  try {
    CacheProxy::Server server{url("ResultsServiceUrl"), url("CacheServerUrl"), job_.message.ticket.token};
    engine_.cache_port = cache_.emplace(loop_, std::move(server), &http_, &cache_copies_, &report_.cache).port();
    listening_.set();
  } catch (const Error& error) {
    ++report_.cache.faults;
    log.write(fmt::format("The host's copies of caches are not used: {}", error.what()));
  }
}

Task<> WarmStarts::serve() {
  co_await listening_.wait();
  co_await cache_.value().serve();
}

void WarmStarts::redirect_cache(const StepRun& run, StringMap& variables) const {
  const workflow::ActionReference& action = run.node->step.reference;
  const auto is_it = [name = to_lower(action.name)](const char* pattern) { return matches_wildcards(name, pattern); };
  if (cache_ && action.kind == workflow::ActionReference::Kind::repository &&
      std::ranges::any_of(caching_actions, is_it))
    cache_->redirect(variables, run.stage == Stage::post || action.path == "save");
}

void WarmStarts::note_image(container::ImageUse use) {
  const auto& kept = job_.assignment.warm.images;
  if (use.id != use.earlier_id) {
    ++report_.images.misses;
  } else if (kept.contains(use.id)) {
    report_.images.add({.hits = 1, .saved_bytes = kept.at(use.id)});
  }
  constexpr std::size_t most_reported = 100;
  if (report_.used_images.size() < most_reported) report_.used_images.push_back(std::move(use));
}

void WarmStarts::note_run_step() {
  if (leased_at_ && !leased_before_run_) leased_before_run_ = elapsed_since(*leased_at_);
}

std::string WarmStarts::account() const {
  std::vector<std::string> sentences;
  if (leased_before_run_) {
    sentences.push_back(fmt::format("The devices were leased for {} before the first `run` step.",
                                    format_duration(*leased_before_run_)));
  } else if (leased_at_) {
    sentences.push_back(fmt::format("The devices were leased for {}, with no `run` step.",
                                    format_duration(elapsed_since(*leased_at_))));
  }
  std::vector<std::string> savings;
  for (const auto& [count, what] :
       {std::pair(&report_.git, "git objects"), {&report_.cache, "caches"}, {&report_.images, "images"}}) {
    if (count->saved_bytes != 0) savings.push_back(fmt::format("{} of {}", format_size(count->saved_bytes), what));
  }
  const link::WarmSettings& warm = job_.assignment.warm;
  if (!warm.git.path.empty() || !warm.cache.path.empty() || warm.keeps_images)
    sentences.push_back(
        fmt::format("Warm starts saved {}.", savings.empty() ? "nothing" : "fetching " + join(savings, ", ")));
  return join(sentences, " ");
}

}  // namespace harrier::worker
