#include "daemon/jobs/lost_job.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "protocol/job/plan_client.hpp"
#include "protocol/job/results_client.hpp"

namespace harrier::daemon {
namespace {

/// The result must follow while the job's lock holds.
constexpr Duration lost_log_limit = std::chrono::minutes(3);

/// Each of the worker's blocks ended where one of these does, so the server passes over those that it has.
Task<> store_log_copy(protocol::Results* results, fs::path copy, std::string last_line) {
  const protocol::RetryPolicy policy{.patience = lost_log_limit};
  const Fd file = open_for_reading(copy);
  protocol::LogBlock block;
  std::uint64_t lines = 0;
  for (std::uint64_t read = 0; !block.last; block.offset += block.text.size) {
    const std::string piece = read_at(file.get(), read, protocol::log_block_size);
    std::string text = read == 0 ? std::string(utf8_bom) + piece : piece;
    read += piece.size();
    block.last = piece.size() < protocol::log_block_size;
    if (block.last) text += last_line;
    lines += std::ranges::count(text, '\n');
    block.text = BodySource::of(std::move(text));
    Task<> storing = protocol::retry(policy, [&] { return results->store_log_block(&block); });
    co_await std::move(storing);
  }
  Task<> finishing = protocol::retry(policy, [&] { return results->finish_log("", lines); });
  co_await std::move(finishing);
}

}  // namespace

Task<> fail_job(protocol::Connection connection, std::string runner_name, JobRecord job, std::string reason) {
  log_error("{}: the job '{}' failed: {}", runner_name, job.ticket.display_name, reason);
  try {
    // The legacy protocol has no positions, so there it would store blocks twice.
    if (!job.ticket.is_legacy && !job.ticket.results_url.empty() && is_file(job.log_copy)) {
      const auto results = protocol::make_results_client(connection, job.ticket);
      std::string last_line = fmt::format("{} ##[error]{}\n", format_time(WallClock::now(), 7), reason);
      Task<bool> storing =
          with_timeout(store_log_copy(results.get(), job.log_copy, std::move(last_line)), lost_log_limit);
      co_await std::move(storing);
    }
  } catch (const Error& error) {
    log_warning("{}: {}", runner_name, error.what());
  }
  protocol::JobReport report{.conclusion = protocol::Conclusion::failed};
  report.annotations.push_back({.message = std::move(reason), .infrastructure = true});
  const protocol::RetryPolicy until_lock_expires{.patience = std::chrono::minutes(10)};
  try {
    co_await protocol::complete_job(std::move(connection), std::move(job.ticket), std::move(report),
                                    until_lock_expires);
  } catch (const Error& error) {
    log_warning("{}: {}", runner_name, error.what());
  }
}

}  // namespace harrier::daemon
