#include "protocol/job/report_size.hpp"

#include "tests/support/harness.hpp"

namespace harrier::protocol {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;

TEST(TooLargeAReport, LosesNoticesBeforeErrorsAndKeepsItsOutputs) {
  JobReport report{.outputs = {{"version", "1"}}, .steps = std::vector<StepReport>(10)};
  for (StepReport& step : report.steps)
    step.annotations.assign(10, {.level = Annotation::Level::notice, .message = std::string(4000, 'x')});
  report.steps.back().annotations.push_back({.message = "the error"});
  ASSERT_TRUE(make_smaller(report));
  ASSERT_EQ(report.steps.back().annotations.size(), 1);
  EXPECT_EQ(report.steps.back().annotations[0].message, "the error");
  EXPECT_EQ(report.outputs.size(), 1);
  EXPECT_EQ(report.conclusion, Conclusion::succeeded);
  EXPECT_THAT(report.annotations.at(0).message, HasSubstr("annotations were left out"));
}

TEST(TooLargeAReport, FailsItsJobIfTheOutputsMustGo) {
  JobReport report{.outputs = {{"big", std::string(1 << 20, 'x')}}, .steps = {{.annotations = {{.message = "kept"}}}}};
  ASSERT_TRUE(make_smaller(report));
  EXPECT_THAT(report.outputs, IsEmpty());
  EXPECT_EQ(report.conclusion, Conclusion::failed);
  EXPECT_EQ(report.steps.at(0).annotations.size(), 1);
}

TEST(TooLargeAReport, IsGivenUpWhenNothingIsLeft) {
  int attempts = 0;
  const auto refuse = [&attempts](const JobReport&) -> Task<> {
    ++attempts;
    throw error_from_run_service({.status = 413}, "report");
  };
  const JobReport report{.outputs = {{"a", "b"}}, .steps = {{.annotations = {{.message = "c"}}}}};
  EXPECT_THAT(testing::error_of([&] { testing::run_task(send_until_it_fits(report, refuse)); }), HasSubstr("413"));
  EXPECT_EQ(attempts, 4);
}

}  // namespace
}  // namespace harrier::protocol
