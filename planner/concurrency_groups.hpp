#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace harrier::planner {

/// Who holds each concurrency group, and who waits for it. A member is a run or a job.
class ConcurrencyGroups {
 public:
  using Member = std::uint64_t;
  static constexpr std::size_t max_waiting = 100;

  enum class Admission { holds, waits, queue_is_full };
  struct Entry {
    Admission admission = Admission::holds;
    /// Those that waited and have lost their place to the newcomer.
    std::vector<Member> displaced;
  };

  /// Unless it `queues`, a newcomer displaces all that wait.
  Entry enter(const std::string& group, Member member, bool queues);
  /// Stops holding or waiting. Returns the member that holds the group as a result, if any.
  std::optional<Member> leave(const std::string& group, Member member);
  std::optional<Member> holder(const std::string& group) const;

 private:
  /// The holder comes first. No queue is empty.
  std::map<std::string, std::deque<Member>> queues_;
};

}  // namespace harrier::planner
