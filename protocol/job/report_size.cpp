#include "protocol/job/report_size.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace harrier::protocol {
namespace {

/// Roughly what the names of a record's fields take.
constexpr std::size_t record_overhead = 200;

std::size_t weight_of(const Annotation& annotation) {
  return annotation.message.size() + annotation.title.size() + annotation.path.size() + record_overhead;
}

/// Errors are kept before warnings, and of each the earliest.
void keep_annotations(std::vector<StepReport>& steps, std::size_t room) {
  using enum Annotation::Level;
  for (const Annotation::Level level : {failure, warning, notice}) {
    for (StepReport& step : steps) {
      std::erase_if(step.annotations, [&room, level](const Annotation& annotation) {
        if (annotation.level != level) return false;
        const bool fits = weight_of(annotation) <= room;
        room = fits ? room - weight_of(annotation) : 0;
        return !fits;
      });
    }
  }
}

void note_cut(JobReport& report, Annotation::Level level, std::string_view what) {
  const std::string message = fmt::format("The server refused this job's result as too large, so {}.", what);
  if (std::ranges::count(report.annotations, message, &Annotation::message) == 0)
    report.annotations.push_back({.level = level, .message = message});
}

}  // namespace

bool make_smaller(JobReport& report) {
  std::size_t annotations = 0;
  std::size_t steps = 0;
  std::size_t outputs = 0;
  for (const StepReport& step : report.steps) {
    steps += step.name.size() + step.action.size() + record_overhead;
    for (const Annotation& annotation : step.annotations) annotations += weight_of(annotation);
  }
  for (const auto& [name, value] : report.outputs) outputs += name.size() + value.size();
  outputs += report.environment_url.size();
  const std::size_t largest = std::max({annotations, steps, outputs});
  if (largest == 0) return false;
  // Outputs go last of all, unless the rest is next to nothing beside them.
  if (outputs / 16 >= std::max(annotations, steps)) {
    report.outputs.clear();
    report.environment_url.clear();
    // The jobs that need this one would otherwise run with wrong values.
    if (report.conclusion == Conclusion::succeeded) report.conclusion = Conclusion::failed;
    note_cut(report, Annotation::Level::failure, "its outputs were left out; pass large values as artifacts");
  } else if (annotations >= steps) {
    keep_annotations(report.steps, annotations / 4);
    note_cut(report, Annotation::Level::warning, "some annotations were left out; the log has them all");
  } else {
    report.steps.clear();
    note_cut(report, Annotation::Level::warning, "the steps' results were left out");
  }
  return true;
}

Task<> send_until_it_fits(JobReport report, std::function<Task<>(const JobReport&)> send) {
  for (;;) {
    try {
      co_await send(report);
      co_return;
    } catch (const ServiceError& error) {
      if (!error.is_too_large || !make_smaller(report)) throw;
      log_debug("{}; sending less", error.what());
    }
  }
}

}  // namespace harrier::protocol
