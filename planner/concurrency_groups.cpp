#include "planner/concurrency_groups.hpp"

namespace harrier::planner {

ConcurrencyGroups::Entry ConcurrencyGroups::enter(const std::string& group, Member member, bool queues) {
  std::deque<Member>& queue = queues_[group];
  Entry entry{.admission = queue.empty() ? Admission::holds : Admission::waits};
  if (queues && queue.size() > max_waiting) return {.admission = Admission::queue_is_full};
  if (!queues && !queue.empty()) {
    entry.displaced.assign(queue.begin() + 1, queue.end());
    queue.resize(1);
  }
  queue.push_back(member);
  return entry;
}

std::optional<ConcurrencyGroups::Member> ConcurrencyGroups::leave(const std::string& group, Member member) {
  const auto found = queues_.find(group);
  if (found == queues_.end()) return std::nullopt;
  std::deque<Member>& queue = found->second;
  const bool held = queue.front() == member;
  std::erase(queue, member);
  if (!queue.empty()) return held ? std::optional(queue.front()) : std::nullopt;
  queues_.erase(found);
  return std::nullopt;
}

std::optional<ConcurrencyGroups::Member> ConcurrencyGroups::holder(const std::string& group) const {
  const auto found = queues_.find(group);
  return found == queues_.end() ? std::nullopt : std::optional(found->second.front());
}

}  // namespace harrier::planner
