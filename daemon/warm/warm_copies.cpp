#include "daemon/warm/warm_copies.hpp"

#include "base/crypto/crypto.hpp"
#include "base/log.hpp"
#include "base/text/encoding.hpp"
#include "daemon/state/file_store.hpp"

namespace harrier::daemon {
namespace {

constexpr std::string_view git_store = "git";
constexpr std::string_view cache_store = "cache";

void trim_copies(const fs::path& store, std::uint64_t limit, const std::stop_token& stop) {
  try {
    remove_abandoned_drafts(store);
    trim_store(store, limit, {}, stop);
  } catch (const Error& error) {
    log_warning("{}", error.what());
  }
}

}  // namespace

void WarmCopies::prepare_job(const JobPlace& job, link::Assignment& assignment) const {
  assignment.warm.min_free = settings_.config().disks.min_free;
  if (!job.record || job.record->ticket.repository.empty()) return;
  const std::string owner =
      to_lower(fmt::format("{}\n{}\n{}", job.pool.server, assignment.github_url, job.record->ticket.repository));
  const auto folder = [&](std::string_view store, std::uint64_t limit) {
    if (limit == 0) return link::WarmFolder();
    return link::WarmFolder{state_.warm_copies(job.pool.name) / store / hex_encode(sha256(owner)), limit};
  };
  assignment.warm.git = folder(git_store, job.pool.warm.git_limit);
  assignment.warm.cache = folder(cache_store, job.pool.warm.cache_limit);
}

Task<> WarmCopies::end_job(JobPlace job, bool /*lost*/) {
  if (job.pool.warm.git_limit == 0 && job.pool.warm.cache_limit == 0) co_return;
  may_have_grown_ = true;
  grown_.notify_all();
}

Task<> WarmCopies::keep() {
  for (;;) {
    may_have_grown_ = false;
    // What the configuration no longer asks for has a limit of zero.
    std::map<fs::path, std::uint64_t> limits;
    for (const config::Pool* pool : settings_.config().all_pools()) {
      limits[state_.warm_copies(pool->name) / git_store] = pool->warm.git_limit;
      limits[state_.warm_copies(pool->name) / cache_store] = pool->warm.cache_limit;
    }
    const std::vector<fs::path> pools = list_folder(state_.warm_copies());
    for (const fs::path& pool : pools) {
      Task<> trimming = run_blocking([&](const std::stop_token& stop) {
        for (const fs::path& store : list_folder(pool)) trim_copies(store, limits[store], stop);
      });
      co_await std::move(trimming);
    }
    if (!may_have_grown_) co_await race(grown_.wait(), settings_.changed.wait());
  }
}

}  // namespace harrier::daemon
