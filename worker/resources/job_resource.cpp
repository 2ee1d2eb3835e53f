#include "worker/resources/job_resource.hpp"

namespace harrier::worker {

link::Remarks remarks_to(StepLog* log) {
  return [log](const link::Remark& remark) {
    using enum link::Remark::Kind;
    if (remark.kind == line) return log->write(remark.text);
    log->annotate({.level = remark.kind == host_failure ? Annotation::Level::failure : Annotation::Level::warning,
                   .message = remark.text,
                   .infrastructure = remark.kind != warning});
  };
}

Task<> HeldResources::provide(std::vector<JobResource*> resources, StepLog* log) {
  for (JobResource* resource : resources) {
    held_.push_back(resource);
    co_await resource->provide(log);
  }
}

Task<> HeldResources::take_back(StepLog* log) {
  while (!held_.empty()) {
    JobResource* last = held_.back();
    held_.pop_back();
    try {
      co_await last->take_back(log);
    } catch (const Error& error) {
      log->annotate({.level = Annotation::Level::warning, .message = error.what(), .infrastructure = true});
    }
  }
}

}  // namespace harrier::worker
