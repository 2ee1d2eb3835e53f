#include "daemon/warm/spare_workers.hpp"

#include "base/log.hpp"
#include "base/net/url.hpp"
#include "base/os/descriptors.hpp"
#include "base/os/host.hpp"
#include "base/os/local_socket.hpp"
#include "base/os/messages.hpp"

namespace harrier::daemon {
namespace {

/// Load balancers close an idle connection after a minute at the soonest.
constexpr Duration spare_life = std::chrono::seconds(45);

}  // namespace

void SpareWorkers::want_after(const link::Assignment& assignment, const std::string& results_url) {
  // A spare is handed its job as descriptors.
  if (platform().has_linux_kernel && Url::parse(results_url))
    wishes_[assignment.spool_folder] = {assignment.ca_pem, results_url};
}

void SpareWorkers::end_steps(const JobPlace& job) {
  const auto wish = wishes_.extract(job.folder.path());
  if (wish.empty()) return;
  try {
    auto [own_end, other_end] = make_socket_pair(true);
    const StringMap& environment = settings_.environment().for_harrier;
    ProcessSpec spec{
        .program = own_executable(),
        .arguments = {"harrier", std::string(link::spare_worker_command), "--state-dir", job.folder.path().string()},
        .environment = environment,
        .descriptors = {other_end.get(), -1, -1, -1},
        .new_session = true};
    Process process = Process::spawn(loop_, spec);
    send_message(own_end.get(), {{wish.mapped().ca_pem, wish.mapped().url}});
    spares_.emplace(job.folder.path(), Spare{std::move(process), std::move(own_end), wish.mapped().ca_pem, environment,
                                             SteadyClock::now()});
    started_.notify_all();
  } catch (const Error& error) {
    log_debug("no spare worker: {}", error.what());
  }
}

Task<> SpareWorkers::end_job(JobPlace job, bool /*lost*/) {
  wishes_.erase(job.folder.path());
  co_return;
}

std::optional<Process> SpareWorkers::take(const link::Assignment& assignment, const std::vector<int>& descriptors) {
  const auto entry = spares_.extract(assignment.spool_folder);
  if (entry.empty()) return std::nullopt;
  Spare& spare = entry.mapped();
  if (spare.ca_pem != assignment.ca_pem || spare.environment != settings_.environment().for_harrier)
    return std::nullopt;
  Message job;
  for (const int descriptor : descriptors) job.files.push_back(copy_of_descriptor(descriptor));
  if (!send_message(spare.channel.get(), job)) return std::nullopt;
  return std::move(spare.process);
}

Task<> SpareWorkers::run() {
  for (;;) {
    while (spares_.empty()) co_await started_.wait();
    co_await sleep_for(std::chrono::seconds(5));
    std::erase_if(spares_, [](const auto& entry) { return elapsed_since(entry.second.started_at) > spare_life; });
  }
}

}  // namespace harrier::daemon
