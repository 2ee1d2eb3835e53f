#include "planner/planner.hpp"

#include <rapidcheck.h>

#include "planner/job_list.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/shared_material.hpp"

namespace harrier::planner {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using workflow::Object;
using Lines = std::vector<std::string>;

struct MemorySource : WorkflowSource {
  std::optional<WorkflowFile> read(const WorkflowLocation& location) override {
    const auto found = files.find(location.name());
    return found == files.end() ? std::nullopt : std::optional(WorkflowFile{found->second, "remote-sha"});
  }

  StringMap files;
};

/// Drives a planner, and tells its actions as lines of text.
class Bench {
 public:
  RunRequest request_for(std::string_view text) {
    return {.workflow = load_workflow("top.yml", text, source),
            .github = Object{{"repository", "o/r"}, {"ref", "refs/heads/main"}, {"sha", "abc"}}};
  }

  Lines submit(RunRequest request) {
    last_run = planner.submit(std::move(request));
    return actions();
  }

  Lines submit_jobs(std::string_view jobs) { return submit(request_for(fmt::format("on: push\njobs:\n{}", jobs))); }

  /// Ends the oldest running job of that name.
  Lines finish(const std::string& name, Conclusion conclusion = Conclusion::success, const StringMap& outputs = {}) {
    const auto found = std::ranges::find_if(running, [&](const auto& job) { return job.second->display_name == name; });
    if (found == running.end()) return {name + " is not running"};
    planner.job_finished(running.extract(found).key(), conclusion, outputs);
    return actions();
  }

  Lines cancel(bool force = false) {
    planner.cancel_run(last_run.run, force);
    return actions();
  }

  const PlannedJob& newest() const { return *running.rbegin()->second; }
  std::string context(std::string_view name) const {
    return replace_all(to_json(*newest().contexts.find(name), workflow::JsonLayout::compact), "\"", "'");
  }

  MemorySource source;
  Planner planner;
  SubmittedRun last_run;
  std::map<JobKey, std::shared_ptr<const PlannedJob>> running;
  std::string last_reason;

 private:
  Lines actions() {
    Lines lines;
    for (const PlannerAction& action : planner.take_actions()) {
      if (const auto* start = std::get_if<StartJob>(&action)) {
        running[start->key] = start->job;
        lines.push_back("start " + start->job->display_name);
      } else if (const auto* stop = std::get_if<CancelJob>(&action)) {
        lines.push_back("cancel " + running.at(stop->key)->display_name);
      } else if (const auto* unrun = std::get_if<JobNotRun>(&action)) {
        last_reason = unrun->reason;
        lines.push_back(fmt::format("{} {}", conclusion_name(unrun->conclusion), unrun->display_name));
      } else if (const auto* end = std::get_if<RunFinished>(&action)) {
        lines.push_back(fmt::format("run {}: {}", end->run, conclusion_name(end->conclusion)));
      } else {
        lines.push_back(fmt::format("run {} waits", std::get<Waiting>(action).run));
      }
    }
    return lines;
  }
};

class PlannerTest : public ::testing::Test, protected Bench {};

TEST_F(PlannerTest, PassesResultsAndOutputsAlongNeeds) {
  EXPECT_THAT(submit_jobs(R"(
  a: {runs-on: x}
  b: {runs-on: x, needs: A}
  c: {runs-on: x, needs: b, if: always()}
  d: {runs-on: x, needs: c}
  e: {runs-on: x, needs: [d, a], if: failure() && failure('a') && !success('d')}
)"),
              ElementsAre("start a"));
  EXPECT_THAT(finish("a", Conclusion::failure, {{"k", "v"}}), ElementsAre("skipped b", "start c"));
  EXPECT_EQ(last_reason, "it needs 'a', whose result is failure");
  EXPECT_THAT(finish("c"), ElementsAre("skipped d", "start e"));
  EXPECT_EQ(context("needs"), "{'d':{'result':'skipped','outputs':{}},'a':{'result':'failure','outputs':{'k':'v'}}}");
  EXPECT_THAT(finish("e"), ElementsAre("run 1: failure"));
}

TEST_F(PlannerTest, FailsFastUnlessTheFailureIsTolerated) {
  EXPECT_THAT(submit_jobs(R"(
  m:
    runs-on: x
    continue-on-error: ${{ matrix.n == 1 }}
    strategy: {max-parallel: 2, matrix: {n: [1, 2, 3, 4]}}
)"),
              ElementsAre("start m (1)", "start m (2)"));
  EXPECT_THAT(finish("m (1)", Conclusion::failure), ElementsAre("start m (3)"));
  EXPECT_EQ(newest().job_name, "_3");
  EXPECT_EQ(context("strategy"), "{'fail-fast':true,'job-index':2,'job-total':4,'max-parallel':2}");
  EXPECT_THAT(finish("m (3)", Conclusion::failure), ElementsAre("cancel m (2)", "cancelled m (4)"));
  EXPECT_THAT(finish("m (2)", Conclusion::cancelled), ElementsAre("run 1: failure"));
}

TEST_F(PlannerTest, ExpandsAMatrixFromNeedsAndMergesItsOutputs) {
  submit_jobs(R"(
  list: {runs-on: x}
  m:
    needs: list
    name: On ${{ matrix.os }}
    runs-on: [self-hosted, '${{ matrix.os }}']
    strategy: {matrix: '${{ fromJSON(needs.list.outputs.m) }}'}
  broken: {needs: list, runs-on: x, strategy: {matrix: {v: '${{ fromJSON(needs.list.outputs.none) }}'}}}
  end: {needs: m, runs-on: x}
)");
  EXPECT_THAT(finish("list", Conclusion::success, {{"m", R"({"os": ["p", "q"]})"}}),
              ElementsAre("start On p", "start On q", "failure broken"));
  EXPECT_THAT(last_reason, HasSubstr("top.yml:10:60: Error parsing fromJson"));
  EXPECT_THAT(newest().labels, ElementsAre("self-hosted", "q"));
  finish("On q", Conclusion::success, {{"a", "1"}, {"b", "1"}});
  finish("On p", Conclusion::success, {{"a", ""}, {"b", "2"}});
  EXPECT_EQ(context("needs"), "{'m':{'result':'success','outputs':{'a':'1','b':'2'}}}");
}

TEST_F(PlannerTest, CancellingSparesAlwaysJobsUnlessForced) {
  submit_jobs(R"(
  a: {runs-on: x}
  keep: {runs-on: x, if: always()}
  b: {runs-on: x, needs: a}
  tidy: {runs-on: x, needs: b, if: cancelled()}
  last: {runs-on: x, needs: tidy, if: always()}
)");
  EXPECT_THAT(cancel(), ElementsAre("cancel a"));
  EXPECT_THAT(cancel(), IsEmpty());
  EXPECT_THAT(finish("a", Conclusion::cancelled), ElementsAre("cancelled b", "start tidy"));
  EXPECT_THAT(cancel(true), ElementsAre("cancel keep", "cancel tidy"));
  finish("keep");
  EXPECT_THAT(finish("tidy", Conclusion::cancelled), ElementsAre("cancelled last", "run 1: cancelled"));
}

TEST_F(PlannerTest, GivesAJobAllThatItsMessageNeeds) {
  RunRequest request = request_for(R"(
on: push
run-name: Build of ${{ github.sha }}
env: {A: w}
defaults: {run: {shell: sh, working-directory: w}}
permissions: {pull-requests: write, contents: none}
jobs:
  unwanted: {uses: far/away/x.yml@v1}
  a:
    runs-on: {group: org/gpus, labels: '${{ vars.LABEL }}'}
    timeout-minutes: 7.9
    env: {A: j}
    defaults: {run: {shell: bash}}
    environment: {name: '${{ vars.label }}', url: '${{ steps.s.outputs.url }}'}
)");
  EXPECT_THAT(error_of([&] { submit(request); }),
              HasSubstr("top.yml:8:20: The workflow far/away/x.yml@v1 is not at hand"));
  request.only_jobs = {"A"};
  request.vars = {{"LABEL", "big"}};
  ASSERT_THAT(submit(request), ElementsAre("start a"));
  const PlannedJob& job = newest();
  EXPECT_EQ(last_run.name, "Build of abc");
  EXPECT_EQ(job.runner_group + " " + job.labels.at(0) + " " + job.job_name, "gpus big __default");
  EXPECT_EQ(job.timeout_minutes, 7);
  EXPECT_EQ(job.env.at(0)["A"].text() + job.env.at(1)["A"].text(), "wj");
  EXPECT_THAT(evaluate_string_map(job.defaults.at(0)["run"], {}),
              ElementsAre(Pair("shell", "bash"), Pair("working-directory", "w")));
  EXPECT_THAT(job.permissions, ElementsAre(Pair("Metadata", "read"), Pair("PullRequests", "write")));
  EXPECT_EQ(job.environment.value().name, "big");
  EXPECT_TRUE(job.environment->url.is_expression());
  EXPECT_THAT(context("github"),
              HasSubstr("'event_name':'push','workflow':'top.yml','workflow_ref':'o/r/top.yml@refs/heads/main'"));
  EXPECT_THAT(finish("a"), ElementsAre("run 1: success"));
}

TEST_F(PlannerTest, ChecksAndTypesInputs) {
  RunRequest request = request_for(R"(
on:
  push:
  workflow_dispatch:
    inputs:
      text: {required: true}
      flag: {type: boolean, default: true}
      count: {type: number, default: 2}
      kind: {type: choice, options: [a, b]}
jobs: {a: {runs-on: x}}
)");
  const auto error_for = [&](std::string event, StringMap inputs) {
    request.event = std::move(event);
    request.inputs = std::move(inputs);
    return error_of([&] { submit(request); });
  };
  EXPECT_THAT(error_for("", {{"text", "t"}}),
              HasSubstr("no input 'text' for the event push; add --event workflow_dispatch"));
  EXPECT_THAT(error_for("release", {}), HasSubstr("give --event one of: push, workflow_dispatch"));
  EXPECT_THAT(error_for("workflow_dispatch", {}), HasSubstr("add --input text=VALUE"));
  EXPECT_THAT(error_for("workflow_dispatch", {{"text", ""}, {"flag", "yes"}}), HasSubstr("give true or false"));
  EXPECT_THAT(error_for("workflow_dispatch", {{"text", ""}, {"count", "1,5"}}), HasSubstr("is a number"));
  EXPECT_THAT(error_for("workflow_dispatch", {{"text", ""}, {"kind", "c"}}), HasSubstr("give one of: a, b"));
  ASSERT_EQ(error_for("workflow_dispatch", {{"TEXT", "3.10"}, {"flag", "False"}}), "no error");
  EXPECT_EQ(context("inputs"), "{'text':'3.10','flag':false,'count':2,'kind':'a'}");
  EXPECT_THAT(context("github"), HasSubstr("'inputs':{'text':'3.10','flag':'false','count':'2','kind':'a'}"));
}

TEST_F(PlannerTest, CallsWorkflowsWithInputsSecretsAndOutputs) {
  source.files["far/away/outer.yml@v1"] = R"(
on:
  workflow_call:
    inputs: {n: {type: number, required: true}}
    secrets: {key: ~}
    outputs: {out: {value: '${{ jobs.mid.outputs.out }}!'}}
jobs: {mid: {uses: $/inner.yml, secrets: inherit, with: {text: '${{ inputs.n }}'}}}
)";
  source.files["far/away/inner.yml@v1"] = R"(
on:
  workflow_call:
    inputs: {text: {type: string}, flag: {type: boolean}, sha: {type: string, default: '${{ github.sha }}'}}
    outputs: {out: {value: '${{ jobs.leaf.outputs.out }}'}}
jobs: {leaf: {runs-on: x}}
)";
  RunRequest request = request_for(R"(
on: push
env: {TOP: 1}
jobs:
  call:
    uses: far/away/outer.yml@v1
    strategy: {matrix: {n: [5]}}
    permissions: {issues: read}
    with: {n: '${{ matrix.n }}'}
    secrets: {key: '${{ secrets.one }}'}
  after: {runs-on: x, needs: call}
)");
  request.secrets = {{"ONE", "1"}, {"TWO", "2"}};
  ASSERT_THAT(submit(request), ElementsAre("start call (5) / mid / leaf"));
  EXPECT_EQ(context("inputs"), "{'text':'5','flag':false,'sha':'abc'}");
  EXPECT_THAT(context("job"), HasSubstr("'workflow_sha':'remote-sha','workflow_repository':'far/away'"));
  EXPECT_THAT(newest().secrets, ElementsAre(Pair("key", "1")));
  EXPECT_THAT(newest().permissions, ElementsAre(Pair("Issues", "read"), Pair("Metadata", "read")));
  EXPECT_THAT(newest().env, IsEmpty());
  EXPECT_THAT(finish("call (5) / mid / leaf", Conclusion::success, {{"out", "x"}}), ElementsAre("start after"));
  EXPECT_EQ(context("needs"), "{'call':{'result':'success','outputs':{'out':'x!'}}}");
}

TEST_F(PlannerTest, KeepsSecretsOutOfAReason) {
  source.files["c.yml"] = "on: {workflow_call: {secrets: {s: ~}}}\njobs: {a: {runs-on: x}}";
  RunRequest request = request_for("on: push\njobs: {a: {uses: ./c.yml, secrets: {s: '${{ format(secrets.S) }}'}}}");
  request.secrets = {{"S", "{hidden"}};
  EXPECT_THAT(submit(request), ElementsAre("failure a", "run 1: failure"));
  EXPECT_EQ(last_reason,
            "top.yml:2:40: This secret cannot be evaluated to a string; check what its functions are given");
}

TEST_F(PlannerTest, RefusesCallsThatDoNotFit) {
  source.files = {
      {"plain.yml", "on: push\njobs: {a: {runs-on: x}}"},
      {"loop.yml", "on: workflow_call\njobs: {a: {uses: ./loop.yml}}"},
      {"wide.yml", "on: workflow_call\njobs: {a: {runs-on: x, permissions: {issues: write}}}"},
      {"typed.yml", "on: {workflow_call: {inputs: {n: {type: number, required: true}}}}\njobs: {a: {runs-on: x}}"},
      {"10.yml", "on: workflow_call\njobs: {a: {runs-on: x}}"}};
  for (int n = 1; n < 10; ++n) {
    source.files[fmt::format("{}.yml", n)] = fmt::format("on: workflow_call\njobs: {{a: {{uses: ./{}.yml}}}}", n + 1);
  }
  const std::pair<const char*, const char*> cases[] = {
      {"uses: ./none.yml", "top.yml:2:18: The workflow none.yml was not found"},
      {"uses: ./plain.yml", "workflow_call key is not defined"},
      {"uses: ./loop.yml", "loop.yml:2:18: loop.yml calls itself"},
      {"uses: ./typed.yml", "Input n is required, but not provided"},
      {"uses: ./typed.yml, with: {n: one}", "Unexpected value 'one'; write a number here"},
      {"uses: ./typed.yml, with: {n: 1, m: 2}", "Invalid input, m is not defined"},
      {"uses: ./wide.yml, secrets: {s: 1}", "Invalid secret, s is not defined"},
      {"uses: ./wide.yml, permissions: read-all", "requesting 'issues: write', but is only allowed 'issues: read'"},
      {"uses: ./wide.yml", "no error"},
      {"uses: ./1.yml", "more than 10 levels deep"},
      {"uses: ./2.yml", "no error"},
  };
  for (const auto& [keys, expected] : cases) {
    const std::string text = fmt::format("on: push\njobs: {{a: {{{}}}}}", keys);
    EXPECT_THAT(error_of([&] { request_for(text); }), HasSubstr(expected)) << keys;
  }
}

TEST_F(PlannerTest, SharesConcurrencyGroupsBetweenRuns) {
  const auto run_with = [&](std::string_view concurrency, std::string_view repository = "o/r") {
    RunRequest request =
        request_for(fmt::format("on: push\nconcurrency: {}\njobs: {{a: {{runs-on: x}}}}", concurrency));
    request.github = request.github.with("repository", repository);
    return submit(request);
  };
  EXPECT_THAT(run_with("g"), ElementsAre("start a"));
  EXPECT_THAT(run_with("G"), ElementsAre("run 2 waits"));
  EXPECT_THAT(run_with("g"), ElementsAre("run 3 waits", "cancelled a", "run 2: cancelled"));
  EXPECT_THAT(run_with("{group: g, queue: max}"), ElementsAre("run 4 waits"));
  EXPECT_THAT(finish("a"), ElementsAre("run 1: success", "start a"));
  EXPECT_THAT(run_with("{group: g, cancel-in-progress: true}"),
              ElementsAre("run 5 waits", "cancelled a", "run 4: cancelled", "cancel a"));
  EXPECT_THAT(finish("a", Conclusion::cancelled), ElementsAre("run 3: cancelled", "start a"));
  EXPECT_THAT(run_with("g", "other/repository"), ElementsAre("start a"));
  for (int waiting = 0; waiting < 100; ++waiting) ASSERT_EQ(run_with("{group: g, queue: max}").size(), 1U);
  EXPECT_THAT(run_with("{group: g, queue: max}"), ElementsAre("cancelled a", "run 107: cancelled"));
}

TEST_F(PlannerTest, FailsAJobThatWaitsForItsOwnRun) {
  EXPECT_THAT(submit(request_for("on: push\nconcurrency: g\njobs: {a: {runs-on: x, concurrency: g}}")),
              ElementsAre("failure a", "run 1: failure"));
  EXPECT_THAT(last_reason, HasSubstr("deadlock"));
}

TEST_F(PlannerTest, SkipsALongChainWithoutDeepRecursion) {
  std::string jobs = "  j0: {runs-on: x, if: false}\n";
  for (int n = 1; n < 2000; ++n) jobs += fmt::format("  j{}: {{runs-on: x, needs: j{}}}\n", n, n - 1);
  const Lines lines = submit_jobs(jobs);
  EXPECT_EQ(lines.size(), 2001U);
  EXPECT_EQ(lines.back(), "run 1: success");
}

std::string random_jobs(bool may_call) {
  const auto one_of = [](Lines options) { return *rc::gen::elementOf(std::move(options)); };
  std::string jobs = "jobs:\n";
  for (int n = 0, count = *rc::gen::inRange(1, 4); n < count; ++n) {
    jobs +=
        fmt::format("  j{}: {{{}", n, one_of({"runs-on: x", may_call ? "uses: ./c.yml" : "runs-on: '${{ null }}'"}));
    if (n > 0) jobs += one_of({"", ", needs: j0", fmt::format(", needs: j{}", n - 1)});
    jobs += one_of({"", "", ", if: always()", ", if: false"});
    jobs += one_of({"", ", strategy: {matrix: {n: [1, 2, 3]}}", ", strategy: {max-parallel: 1, matrix: {n: [1, 2]}}"});
    const std::string group = may_call ? "outer" : "inner";
    jobs += one_of({"", ", concurrency: " + group, ", concurrency: {cancel-in-progress: true, group: " + group + "}",
                    ", concurrency: {queue: max, group: " + group + "}"});
    jobs += "}\n";
  }
  return jobs;
}

TEST(PlannerProperty, EveryRunFinishesOnceWhateverTheOrderOfEvents) {
  EXPECT_TRUE(rc::check([] {
    Bench bench;
    bench.source.files["c.yml"] = "on: workflow_call\nconcurrency: called\n" + random_jobs(false);
    const RunRequest request = bench.request_for("on: push\n" + random_jobs(true));
    long finished = 0;
    const auto count = [&](const Lines& lines) {
      finished += std::ranges::count_if(
          lines, [](const std::string& line) { return line.starts_with("run ") && contains(line, ":"); });
    };
    count(bench.submit(request));
    count(bench.submit(request));
    while (!bench.running.empty()) {
      const int die = *rc::gen::resize(100, rc::gen::inRange(0, 12));
      if (die < 2) count(bench.cancel(die == 0));
      const auto job = die % 2 == 0 ? bench.running.begin()->second : bench.running.rbegin()->second;
      count(bench.finish(job->display_name, die < 8 ? Conclusion::success : Conclusion::failure));
    }
    RC_ASSERT(finished == 2);
  }));
}

TEST_F(PlannerTest, ListsWhatCanBeKnownBeforeARun) {
  source.files["c.yml"] = R"(
on: {workflow_call: {inputs: {runner: {type: string}}}}
jobs: {one: {runs-on: '${{ inputs.runner }}'}, two: {runs-on: x, needs: one}}
)";
  Lines lines;
  for (const ListedJob& job : list_jobs(request_for(R"(
on: {workflow_dispatch: {inputs: {list: {required: true}}}}
jobs:
  a: {runs-on: '${{ matrix.os }}', if: false, strategy: {matrix: {os: [p, q]}}}
  late: {runs-on: '${{ matrix.os }}', needs: a, strategy: {matrix: '${{ fromJSON(needs.a.outputs.m) }}'}}
  paced: {runs-on: x, needs: a, strategy: {max-parallel: '${{ needs.a.outputs.n }}', matrix: {n: [1, 2]}}}
  asked: {runs-on: x, strategy: {matrix: {n: '${{ fromJSON(inputs.list) }}'}}}
  call: {uses: ./c.yml, needs: a, with: {runner: '${{ needs.a.outputs.r }}'}}
  far: {uses: far/away/x.yml@v1}
)"))) {
    lines.push_back(fmt::format("{}|{}|{}{}|{}|{}", job.id, job.name, join(job.labels, ","),
                                job.labels_are_known ? "" : "?", join(job.needs, ","), job.open_because.substr(0, 16)));
  }
  EXPECT_THAT(lines, ElementsAre("a|a (p)|p||", "a|a (q)|q||", "late|late|${{ matrix.os }}?|a|its matrix waits",
                                 "paced|paced (1)|x|a|", "paced|paced (2)|x|a|", "asked|asked|x||its matrix is no",
                                 "call/one|call / one|${{ needs.a.outputs.r }}?|a|", "call/two|call / two|x|call/one|",
                                 "far|far|?||far/away/x.yml@v"));
}

TEST(JobList, CountsTheJobsOfRealWorkflows) {
  const auto folder = testing::shared_material("workflows");
  if (!folder) GTEST_SKIP() << "the workflows of JAX, zarr and RISE are not beside the checkout";
  FolderWorkflowSource source(*folder, {});
  for (const auto& [name, count] :
       {std::pair{"jax-build", 2U}, {"zarr-gpu", 1U}, {"xprof-riscv", 5U}, {"jax-windows", 4U}}) {
    const std::string path = fmt::format(".github/workflows/{}.yml", name);
    EXPECT_EQ(list_jobs({.workflow = load_workflow(path, read_workflow_file(*folder / path), source)}).size(), count)
        << name;
  }
}

}  // namespace
}  // namespace harrier::planner
