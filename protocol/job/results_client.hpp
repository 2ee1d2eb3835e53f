#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/job/job_report.hpp"
#include "protocol/job/job_ticket.hpp"
#include "protocol/service_client.hpp"

namespace harrier::protocol {

/// Of a log's text in the official runner's blocks; the first has a BOM as well. A larger block is a multiple of it.
inline constexpr std::size_t log_block_size = 2 << 20;

/// A piece of a log.
struct LogBlock {
  /// Empty for the job's log.
  std::string step_id;
  std::uint64_t offset = 0;
  BodySource text;
  bool last = false;
};

/// Where a job's steps, logs and summaries are stored. Each call is one attempt, and is safe to repeat.
class Results {
 public:
  virtual ~Results() = default;
  virtual Task<> update_steps(std::vector<StepReport> steps) = 0;
  /// How many calls may be under way.
  virtual int calls_at_once() const { return 3; }
  virtual std::size_t largest_block() const { return log_block_size; }
  /// Saves the log's first block a round trip.
  virtual Task<> expect_log(std::string /*step_id*/) { co_return; }
  /// The blocks of one log go in order.
  virtual Task<> store_log_block(const LogBlock* block) = 0;
  virtual Task<> finish_log(std::string step_id, std::uint64_t line_count) = 0;
  virtual Task<> store_summary(std::string step_id, std::string markdown) = 0;
  virtual Task<> store_diagnostics(std::string zip) = 0;
};

/// GitHub's Results service, and the blob storage that it points to.
std::unique_ptr<Results> make_results_client(const Connection& connection, const JobTicket& ticket,
                                             bool is_distant = false);

/// One message of the live feed. `start_line` counts from 1 within the step.
std::string feed_message(const std::string& step_id, std::uint64_t start_line, const std::vector<std::string>& lines);

}  // namespace harrier::protocol
