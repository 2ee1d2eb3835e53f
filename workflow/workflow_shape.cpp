#include "workflow/workflow_shape.hpp"

#include "workflow/matrix.hpp"
#include "workflow/permissions.hpp"
#include "workflow/scheduling.hpp"
#include "workflow/triggers.hpp"

namespace harrier::workflow {
namespace {

using namespace shapes;

constexpr std::string_view job_condition = "github inputs vars needs success(...) failure(...) cancelled() always()";

// The stages at which a key is evaluated, each knowing more than the one before.

Shape in_run(const Shape& shape) {
  return shape.allowing("github inputs vars");
}

Shape in_job(const Shape& shape) {
  return in_run(shape).allowing("needs strategy matrix");
}

Shape on_runner(const Shape& shape) {
  return in_job(shape).allowing("steps job runner env");
}

Shape in_step(const Shape& shape) {
  return on_runner(shape).allowing("secrets hashFiles()");
}

Shape condition_on_runner() {
  return on_runner(string()).allowing("success() failure() cancelled() always() hashFiles()");
}

Shape record_of_both(std::vector<ShapeKey> keys, const std::vector<ShapeKey>& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return record(std::move(keys));
}

Shape run_defaults() {
  return record({{"shell", non_empty_string()}, {"working-directory", non_empty_string()}});
}

std::vector<ShapeKey> any_step_keys() {
  return {{"name", in_step(string())}, {"id", non_empty_string()}, {"continue-on-error", in_step(boolean())}};
}

Shape action_step(bool may_be_background) {
  std::vector<ShapeKey> keys = any_step_keys();
  keys.push_back({"if", condition_on_runner()});
  keys.push_back({"timeout-minutes", in_step(number())});
  keys.push_back({"env", in_step(mapping_of(string()))});
  if (may_be_background) keys.push_back({"background", boolean()});
  return record_of_both(keys, {{"run", in_step(string()), required},
                               {"shell", non_empty_string()},
                               {"working-directory", in_step(string())}}) |
         record_of_both(keys, {{"uses", non_empty_string(), required}, {"with", in_step(mapping_of(string()))}});
}

Shape step() {
  const auto control = [](std::string key, Shape value) {
    return record_of_both(any_step_keys(), {{std::move(key), std::move(value), required}});
  };
  return action_step(true) | control("wait", non_empty_string() | sequence_of(non_empty_string())) |
         control("wait-all", null() | boolean()) | control("cancel", non_empty_string()) |
         record({{"parallel", sequence_of(action_step(false)), required}});
}

Shape container(const std::vector<ShapeKey>& more) {
  const Shape credentials = record({{"username", non_empty_string()}, {"password", non_empty_string()}});
  return record_of_both({{"image", string()},
                         {"options", string()},
                         {"env", mapping_of(on_runner(string()).allowing("secrets"))},
                         {"ports", sequence_of(non_empty_string())},
                         {"volumes", sequence_of(non_empty_string())},
                         {"credentials", credentials.allowing("secrets env")}},
                        more);
}

Shape job() {
  const std::vector<ShapeKey> any_job_keys = {{"name", in_job(string())},
                                              {"needs", non_empty_string() | sequence_of(non_empty_string())},
                                              {"if", string().allowing(job_condition)},
                                              {"strategy", in_run(strategy_shape()).allowing("needs")},
                                              {"permissions", permissions_shape()},
                                              {"concurrency", in_job(concurrency_shape())}};
  const Shape service = non_empty_string() | container({{"entrypoint", string()}, {"command", string()}});
  const Shape snapshot = non_empty_string() | record({{"image-name", non_empty_string(), required},
                                                      {"version", non_empty_string()},
                                                      {"if", condition_on_runner()}});
  const Shape scalar = in_job(string() | boolean() | number());
  return record_of_both(any_job_keys, {{"runs-on", in_job(runs_on_shape()), required},
                                       {"timeout-minutes", in_job(number())},
                                       {"cancel-timeout-minutes", in_job(number())},
                                       {"continue-on-error", in_job(boolean())},
                                       {"environment", in_job(environment_shape())},
                                       {"env", in_job(mapping_of(string())).allowing("secrets")},
                                       {"defaults", record({{"run", in_job(run_defaults()).allowing("env")}})},
                                       {"container", in_job(string() | container({}))},
                                       {"services", in_job(mapping_of(service))},
                                       {"outputs", mapping_of(on_runner(string()).allowing("secrets"))},
                                       {"snapshot", in_job(snapshot)},
                                       {"steps", sequence_of(step())}}) |
         record_of_both(any_job_keys, {{"uses", non_empty_string(), required},
                                       {"with", mapping_of(scalar)},
                                       {"secrets", choice("inherit") | mapping_of(scalar.allowing("secrets"))}});
}

}  // namespace

const Shape& workflow_shape() {
  static const Shape shape = record({{"on", triggers_shape(), required},
                                     {"name", string()},
                                     {"description", string()},
                                     {"run-name", in_run(string())},
                                     {"env", in_run(mapping_of(string())).allowing("secrets")},
                                     {"defaults", record({{"run", run_defaults()}})},
                                     {"permissions", permissions_shape()},
                                     {"concurrency", in_run(concurrency_shape())},
                                     {"jobs", mapping_of(job()), required}});
  return shape;
}

const Scope& job_condition_names() {
  static const Scope names = scope_of_names(job_condition);
  return names;
}

}  // namespace harrier::workflow
