#include "daemon/jobs/worker_handle.hpp"

#include "base/log.hpp"
#include "base/os/host.hpp"

namespace harrier::daemon {

std::unique_ptr<WorkerHandle> WorkerHandle::start(const Loop& loop, const RunnerFolder& folder, JobRecord job,
                                                  const link::Assignment& assignment, const StringMap& environment,
                                                  SpareWorkers* spares) {
  const Fd listener = listen_locally(folder.worker_socket());
  Fd link = connect_locally(folder.worker_socket());
  const Fd input = open_memory_file(link::encode_assignment(assignment));
  const Fd log = open_for_writing(folder.worker_log(), 0600);
  job.answers_pings = true;
  remove_tree(folder.hold_file());
  // Before there is a worker, so that the next daemon knows of it even if this one is killed right now.
  folder.save_job(job);
  const ProcessSpec spec{.program = own_executable(),
                         .arguments = {"harrier", "worker", "--state-dir", folder.path().string()},
                         .environment = environment,
                         .descriptors = {input.get(), log.get(), log.get(), listener.get()},
                         .new_session = true};
  std::optional<Process> process = spares->take(assignment, spec.descriptors);
  if (!process) process.emplace(Process::spawn(loop, spec));
  job.worker_pid = process->pid();
  folder.save_job(job);
  return std::make_unique<WorkerHandle>(loop, std::move(job), std::move(link), std::move(process));
}

std::unique_ptr<WorkerHandle> WorkerHandle::adopt(const Loop& loop, const RunnerFolder& folder, JobRecord job) {
  return std::make_unique<WorkerHandle>(loop, std::move(job), connect_locally(folder.worker_socket()), std::nullopt);
}

WorkerHandle::WorkerHandle(const Loop& loop, JobRecord job, Fd link, std::optional<Process> process)
    : job_(std::move(job)), link_descriptor_(link.get()), process_(std::move(process)) {
  if (link) link_.emplace(loop, std::move(link));
}

WorkerHandle::~WorkerHandle() {
  if (process_) process_->abandon();
}

void WorkerHandle::send(const link::WorkerOrder& order) {
  if (!link_) return;
  try {
    write_all(link_descriptor_, link::encode_order(order) + '\n');
  } catch (const Error& error) {
    log_debug("a worker took no order: {}", error.what());
  }
}

void WorkerHandle::ping() {
  if (job_.answers_pings && !std::exchange(owes_answer_, true)) send({.kind = link::WorkerOrder::Kind::ping});
}

void WorkerHandle::kill() {
  // Only while the link is open, or it is this process's child, is that number sure to be its own.
  if (link_ || (process_ && !exit_code_)) kill_group(job_.worker_pid);
}

Task<> WorkerHandle::wait_for_end() {
  while (link_) {
    const std::optional<std::string> line = co_await link_->receive();
    if (!line) {
      link_.reset();
    } else {
      news_ = link::decode_news(*line);
      owes_answer_ = false;
      if (news_.is_past_steps) past_steps.set();
      if (news_.is_held) held.set();
    }
  }
  if (process_) {
    const int code = co_await process_->wait();
    exit_code_ = code;
  }
}

}  // namespace harrier::daemon
