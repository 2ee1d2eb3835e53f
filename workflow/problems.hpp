#pragma once

#include <string>
#include <vector>

#include "workflow/template.hpp"

namespace harrier::workflow {

/// Gathers the first ten things that are wrong, so that one attempt shows more than one.
class Problems {
 public:
  void add(const Position& position, std::string cause, std::string fix = {}) {
    if (!full()) list_.push_back({position, std::move(cause), std::move(fix)});
  }

  void add_all(const TemplateError& error) {
    for (const Problem& problem : error.problems()) add(problem.position, problem.cause, problem.fix);
  }

  bool full() const { return list_.size() == 10; }

  void throw_if_any() const {
    if (!list_.empty()) throw TemplateError(list_);
  }

 private:
  std::vector<Problem> list_;
};

[[noreturn]] inline void throw_problem(const Position& position, std::string cause, std::string fix = {}) {
  throw TemplateError({Problem{position, std::move(cause), std::move(fix)}});
}

}  // namespace harrier::workflow
