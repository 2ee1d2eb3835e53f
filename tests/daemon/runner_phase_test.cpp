#include "daemon/runners/runner_phase.hpp"

#include <gtest/gtest.h>

#include <set>

namespace harrier::daemon {
namespace {

using SessionState = RunnerSituation::Session;

TEST(RunnerPhase, NoSituationPutsAJobAtRisk) {
  std::set<RunnerPhase> reached;
  for (unsigned bits = 0; bits < 64 * 3; ++bits) {
    const auto is_set = [bits](unsigned bit) { return (bits >> bit & 1U) != 0; };
    const RunnerSituation now{
        is_set(0), is_set(1), is_set(2), is_set(3), is_set(4), is_set(5), static_cast<SessionState>(bits >> 6U)};
    const RunnerPhase next = next_phase(now);
    const auto is_one_of = [next](const std::set<RunnerPhase>& phases) { return phases.contains(next); };
    reached.insert(next);
    SCOPED_TRACE(bits);
    // Nothing else would hear the job's cancellation, or keep its session.
    EXPECT_TRUE(!now.has_job || is_one_of({RunnerPhase::opening, RunnerPhase::polling}));
    EXPECT_TRUE(now.has_job || !now.has_offer || now.is_spent ||
                is_one_of({RunnerPhase::opening, RunnerPhase::taking}));
    EXPECT_TRUE(next != RunnerPhase::polling || now.has_job || (now.has_place && !now.is_retiring && !now.is_spent));
    EXPECT_TRUE(next != RunnerPhase::checking_in || now.check_in_is_due);
    EXPECT_TRUE(next != RunnerPhase::renewing || now.session == SessionState::outdated);
    EXPECT_TRUE(next != RunnerPhase::finished || now.is_retiring || now.is_spent);
    EXPECT_TRUE(now.session == SessionState::closed ? !is_one_of({RunnerPhase::polling, RunnerPhase::taking})
                                                    : !is_one_of({RunnerPhase::opening, RunnerPhase::checking_in}));
  }
  EXPECT_EQ(reached.size(), 7);
}

TEST(RunnerPhase, ARunnerThatHoldsAJobNeitherListensNorEnds) {
  for (const bool is_over : {false, true}) {
    EXPECT_EQ(next_phase({.is_retiring = is_over,
                          .is_spent = is_over,
                          .has_job = true,
                          .has_offer = true,
                          .check_in_is_due = true,
                          .holds_job = true}),
              RunnerPhase::standing_aside);
  }
}

}  // namespace
}  // namespace harrier::daemon
