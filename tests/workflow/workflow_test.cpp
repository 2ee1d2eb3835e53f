#include "workflow/workflow.hpp"

#include "tests/support/harness.hpp"
#include "workflow/matrix.hpp"

namespace harrier::workflow {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The keys start at line 3, column 19.
std::string job_with(std::string_view keys) {
  return fmt::format("on: push\njobs:\n  a: {{runs-on: x, {}}}", keys);
}

std::string triggered_by(std::string_view on) {
  return fmt::format("on: {}\njobs: {{a: {{runs-on: x}}}}", on);
}

std::string problems_of(std::string_view text) {
  try {
    parse_workflow(text, "w.yml");
    return "";
  } catch (const TemplateError& error) {
    return error.command_line_text();
  }
}

std::vector<std::string> combinations_of(std::string_view matrix) {
  const Workflow workflow = parse_workflow(job_with(fmt::format("strategy: {{matrix: {}}}", matrix)), "w.yml");
  std::vector<std::string> found;
  for (const Combination& combination : evaluate_strategy(workflow.jobs[0].strategy, {}).combinations) {
    found.push_back(replace_all(to_json(combination.matrix, JsonLayout::compact), "\"", "") + " " +
                    combination.summary);
  }
  return found;
}

TEST(WorkflowFile, NamesTheCauseThePlaceAndTheFix) {
  const std::string sixteen = "[1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]";
  const std::pair<std::string, const char*> cases[] = {
      {job_with("step: []"), "w.yml:3:19: Unexpected value 'step'; the nearest known key is 'steps'"},
      {job_with("uses: ./a.yml"), "w.yml:3:19: Unexpected value 'uses'; it does not go with the keys before it"},
      {job_with("timeout-minutes: ten"), "w.yml:3:36: Unexpected value 'ten'; write a number here"},
      {job_with("needs: aa"), "w.yml:3:26: Job 'a' depends on unknown job 'aa'; the nearest job is 'a'"},
      {job_with("needs: A"), "w.yml:3:26: Job 'a' depends on job 'a' which creates a cycle"},
      {job_with("if: matrix.x"), "w.yml:3:23: Unrecognized named-value: 'matrix'"},
      {job_with("env: {A: '${{ env.B }}'}"), "an expression here may use github, inputs, matrix, needs, secrets,"},
      {job_with("steps: [{run: a, if: secrets.X}]"), "Unrecognized named-value: 'secrets'"},
      {job_with("steps: [{run: a, if: 'github.ref == \"x\"'}]"), "strings in an expression take single quotes"},
      {job_with("steps: [{run: a, shell: '${{ matrix.s }}'}]"), "this key takes no expressions"},
      {job_with("steps: [{name: a}]"), "There's not enough info to determine what you meant"},
      {job_with("steps: [{run: a, id: x}, {run: a, id: X}]"), "'X' may not be used more than once"},
      {job_with("steps: [{run: a, id: __x}]"), "IDs starting with '__' are reserved"},
      {job_with("steps: [{wait: x}, {run: a, id: x}]"), "Step references unknown step ID 'x'"},
      {job_with("steps: [{wait-all: false}]"), "must be true or omitted"},
      {job_with("steps: [{parallel: [{run: a, background: true}]}]"), "Unexpected value 'background'"},
      {job_with("concurrency: ~"), "Concurrency group name cannot be empty"},
      {job_with("services: {db: {options: x}}"), "Container image cannot be empty"},
      {job_with("permissions: {contents: admin}"), "write 'read', 'write' or 'none' here"},
      {job_with("concurrency: {group: g, queue: max, cancel-in-progress: true}"), "cannot be combined"},
      {job_with("strategy: {matrix: {a: []}}"), "Matrix vector 'a' does not contain any values"},
      {job_with("strategy: {matrix: {include: []}}"), "Matrix must define at least one vector"},
      {job_with("strategy: {matrix: {a: [1], exclude: [{b: 1}]}}"), "Matrix exclude key 'b' does not match any key"},
      {job_with(fmt::format("strategy: {{matrix: {{a: {0}, b: {0}, include: [{{a: 0}}]}}}}", sixteen)),
       "more than the 256 jobs"},
      {job_with(fmt::format(
           "strategy: {{matrix: {{a: {0}, b: {0}, c: {0}, d: {0}, e: {0}, f: [1], exclude: [{{f: 1}}]}}}}", sixteen)),
       "too many combinations"},
      {triggered_by("[pushh]"), "w.yml:1:6: 'pushh' is not a valid event name; the nearest known event is 'push'"},
      {triggered_by("[]"), "No event triggers defined"},
      {triggered_by("{push: {inputs: {}}}"), "move them under 'workflow_dispatch'"},
      {triggered_by("{schedule: [{cron: '61 * * * *'}]}"), "Invalid cron expression"},
      {triggered_by("{workflow_call: {inputs: {a: {}}}}"), "Required property is missing: type"},
      {"on: push\njobs:\n\ta: 1", "w.yml:3:1: Invalid YAML: found character that cannot start any token"},
      {"on: push\njobs:\n\ta: 1", "indent with spaces, not tabs"},
      {"on: push\njobs: {a: {uses: ./../../x.yml}}", "Invalid workflow reference"},
      {"on: push\njobs: {a: {uses: o/r/x.yml}}", "Invalid workflow reference"},
      {"on: push\njobs: {a: {runs-on: {group: x/y}}}", "Invalid runs-on group name 'x/y'"},
      {"```yaml\non: push", "remove the Markdown fence on line 1"},
      {"name:\u00A0CI\n\non: push", "replace the no-break space (U+00A0) on line 1"},
      {"on: push\n\u00A0jobs: {}", "replace its no-break space"},
      {"on: push\n<<<<<<< HEAD\njobs: {}", "resolve the merge conflict that starts on line 2"},
      {"on: push\njobs: {}", "at least one job"},
  };
  for (const auto& [text, expected] : cases) EXPECT_THAT(problems_of(text), HasSubstr(expected)) << text;
}

TEST(WorkflowFile, AcceptsWhatLintersRefuse) {
  for (const std::string& text : {
           triggered_by("{push: {branch: main}, pull_request: {tags: [v1]}, workflow_dispatch: {branches: [a]}}"),
           triggered_by("{workflow_dispatch: {inputs: {a: ~, b: {type: boolean, default: 'true', required: 'true'}}}}"),
           triggered_by("{schedule: [{cron: '*/15 2,4-6 * JAN-mar sun', timezone: UTC}]}"),
           job_with("container: {image: ''}, snapshot: {image-name: '${{ matrix.a }}', if: '${{ always() }}'}"),
           job_with("container: '', services: {db: {image: '${{ matrix.db }}'}}"),
           job_with("strategy: {matrix: {a: [1], exclude: [{a: absent}]}}"),
           job_with("steps: [{run: a, if: false, env: '${{ fromJSON(vars.ENV) }}'}, {run: 1, if: ~}]"),
           job_with("environment: {name: e, url: '${{ steps.a.outputs.url }}'}"),
       }) {
    EXPECT_EQ(problems_of(text), "") << text;
  }
}

TEST(WorkflowFile, ExpandsParallelAndControlSteps) {
  const Workflow workflow = parse_workflow(
      job_with("steps: [{run: a, id: Server, background: true}, {parallel: [{run: b}, {run: c, id: c}]}, "
               "{cancel: server}, {wait-all: ~}]"),
      "w.yml");
  std::vector<std::string> steps;
  for (const Step& step : workflow.jobs[0].steps) {
    steps.push_back(join(
        {step.context_name, step.background ? "&" : "", step.parallel_group, join(step.targets, ","), step.condition},
        "|"));
  }
  EXPECT_THAT(steps, ElementsAre("Server|&|||success()", "__run|&|__parallel||success()", "c|&|__parallel||success()",
                                 "__parallel||__parallel|__run,c|always()", "__cancel|||Server|always()",
                                 "__wait-all||||always()"));
}

TEST(Matrix, VariesTheLastAxisFastestAndExcludesLoosely) {
  EXPECT_THAT(combinations_of("{a: [1, 2], b: [x, Y], exclude: [{a: '2', b: y}]}"),
              ElementsAre("{a:1,b:x} 1, x", "{a:1,b:Y} 1, Y", "{a:2,b:x} 2, x"));
  EXPECT_THAT(combinations_of("{os: [{name: l, v: [1, 2]}, {name: m, v: ''}], exclude: [{os: {v: [1]}}]}"),
              ElementsAre("{os:{name:m,v:}} m"));
  EXPECT_THAT(combinations_of("{a: [1], exclude: [{a: 1}]}"), ElementsAre("null "));
}

TEST(Matrix, SkipsAllThatAnEarlyAxisRulesOut) {
  std::string axes;
  for (int axis = 0; axis < 70; ++axis) axes += fmt::format("k{}: [1, 2], ", axis);
  EXPECT_THAT(combinations_of("{a: [1], " + axes + "exclude: [{k69: 1}, {a: 1}], include: [{b: 2}]}"),
              ElementsAre("{b:2} 2"));
}

TEST(Matrix, IncludesExtendOrAppend) {
  EXPECT_THAT(
      combinations_of("{a: [1, 2, 3], exclude: [{a: 3}], include: [{e: p}, {a: 2, e: q}, {f: r, a: 3}, {a: 3}]}"),
      ElementsAre("{a:1,e:p} 1", "{a:2,e:q} 2", "{a:3,f:r} 3, r", "{a:3} 3"));
  EXPECT_THAT(combinations_of("{include: [{a: 1}, {a: 1, b: 2}]}"), ElementsAre("{a:1} 1", "{a:1,b:2} 1, 2"));
}

}  // namespace
}  // namespace harrier::workflow
