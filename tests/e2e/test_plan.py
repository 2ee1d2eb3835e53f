"""`harrier plan`."""

import json

import pytest

from support import shared

WORKFLOW = """
    on:
      push:
      workflow_dispatch:
        inputs:
          shards: {default: '[1]'}
    jobs:
      build:
        runs-on: ${{ vars.BUILDER || 'builder' }}
        strategy:
          matrix:
            arch: [x86_64, arm64]
      test:
        name: Tést ${{ matrix.shard }}
        needs: build
        runs-on: [self-hosted, GPU-runner]
        strategy:
          matrix:
            shard: ${{ fromJSON(inputs.shards) }}
    """

CONFIG = """
    [[pool]]
    name = "gpu"
    labels = ["gpu-runner"]
    """


def plan(harrier, *arguments, **options):
    return json.loads(harrier.call("plan", *arguments, "--json", **options).stdout)["jobs"]


def test_lists_jobs_with_their_pools(harrier):
    flags = [
        "--config",
        harrier.write("h.toml", CONFIG),
        "--var",
        "BUILDER=big",
        "--event=workflow_dispatch",
        "--input",
        "shards=[7]",
    ]
    assert plan(harrier, harrier.workflow(WORKFLOW), *flags) == [
        {
            "id": "build",
            "name": f"build ({arch})",
            "labels": ["big"],
            "needs": [],
            "matrix": {"arch": arch},
            "pool": None,
        }
        for arch in ("x86_64", "arm64")
    ] + [
        {
            "id": "test",
            "name": "Tést 7",
            "labels": ["self-hosted", "GPU-runner"],
            "needs": ["build"],
            "matrix": {"shard": 7},
            "pool": "gpu",
        }
    ]
    assert not harrier.state.exists()


def test_the_table_says_what_is_still_open(harrier):
    config = harrier.write("h.toml", CONFIG)
    lines = harrier.call("plan", harrier.workflow(WORKFLOW), "--config", config).stdout.split("\n")
    assert lines[1].split() == ["build", "(x86_64)", "builder", "-", "-"]
    assert lines[3].split()[-3:] == ["self-hosted,GPU-runner", "gpu", "build"]
    assert lines[4:6] == ["3 jobs", "No pool takes build (x86_64)"]
    assert lines[7].startswith("Tést ${{ matrix.shard }} is listed once: its matrix is not known yet")


def test_finds_called_workflows_from_any_folder(harrier):
    callee = "on: workflow_call\njobs: {a: {runs-on: x}, b: {runs-on: x}}"
    harrier.workflow(callee, "near.yml")
    harrier.write("actions/o/r/far.yml", callee, harrier.scratch)
    top = harrier.workflow("on: push\njobs: {near: {uses: ./.github/workflows/near.yml}, far: {uses: o/r/far.yml@v1}}")

    def ids(*flags):
        return [job["id"] for job in plan(harrier, f"repository/{top}", *flags, cwd=harrier.scratch)]

    assert ids() == ["near/a", "near/b", "far"]
    assert ids("--actions", "actions") == ["near/a", "near/b", "far/a", "far/b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_as_windows_saves_it_gives_the_same_plan(harrier, encoding):
    workflow = harrier.workflow(WORKFLOW)
    clean = plan(harrier, workflow)
    file = harrier.repository / workflow
    file.write_bytes(("\N{BYTE ORDER MARK}" + file.read_text().replace("\n", " \r\n")).encode(encoding))
    assert plan(harrier, workflow) == clean


def test_keeps_a_workflows_text_from_the_terminal_and_its_json_valid(harrier):
    workflow = harrier.workflow('on: push\njobs: {a: {runs-on: "\\e[2J", strategy: {matrix: {n: [.inf]}}}}')
    assert "\x1b" not in harrier.call("plan", workflow).stdout
    assert [(job["labels"], job["matrix"]) for job in plan(harrier, workflow)] == [(["\x1b[2J"], {"n": "Infinity"})]


def test_refuses_bad_input_with_its_cause(harrier):
    workflow = harrier.workflow("on: push\njobs:\n  a:\n    runs-on: x\n    step: []\n")
    refusal = harrier.call("plan", workflow, "--json", expect=2)
    assert refusal.stdout == ""
    assert f"{workflow}:5:5: Unexpected value 'step'; the nearest known key is 'steps'" in refusal.stderr
    assert "none.yml" in harrier.call("plan", "none.yml", expect=2).stderr
    assert "is a folder" in harrier.call("plan", ".github", expect=2).stderr
    assert "NAME=VALUE" in harrier.call("plan", harrier.workflow(WORKFLOW), "--var", "X", expect=2).stderr


def test_plans_a_real_workflow_with_calls_and_a_late_matrix(harrier):
    jobs = plan(harrier, shared("workflows/.github/workflows/xprof-riscv.yml"))
    assert len(jobs) == 5
    assert {label for job in jobs for label in job["labels"]} == {"ubuntu-24.04", "ubuntu-24.04-riscv"}


def test_it_knows_runners_that_were_registered_by_hand(harrier, hub):
    harrier.register(hub, "--name", "gpu", "--labels", "gpu-runner", "--count", "3")
    jobs = {label: {"runs-on": label, "steps": [{"run": "true"}]} for label in ("GPU-runner", "tpu")}
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": jobs}))
    table = harrier.call("plan", workflow).stdout
    assert "runner gpu-1 and 2 more" in table and table.endswith("2 jobs\nNo pool or runner takes tpu\n")
    listed = json.loads(harrier.call("plan", workflow, "--json").stdout)["jobs"]
    assert [job.get("runners") for job in listed] == [["gpu-1", "gpu-2", "gpu-3"], None]
