"""The mask patterns and feature flags that the hub sends as github.com does, and what each makes the worker do."""

import hashlib
import json
import re

import pytest

from support import assert_in_order, once, shared

ARTIFACTS_FILE = "--feature", "actions_runner_allow_artifacts_file=true"
MARKERS = "--feature", "actions_runner_emit_composite_markers=true"

# One of each kind, made of pieces so that no scanner takes this file for a leak.
CREDENTIALS = [
    *(f"eyJ{start}Oi.body.signature" for start in ("0eXAi", "hbGci", "4NXQi", "raWQi")),
    "Bearer\u00a0abc",
    "PASSWORD=abc",
    'pwd="a b"',
    "\u00a0-Password\u2003abc",
    "v1." + "aF09" * 10,
    *(f"gh{kind}_" + "aZ9" * 12 for kind in "pousr"),
    "github_pat_1" + "a" * 21 + "_" + "B" * 59,
    "git+ssh://me:a%20b@",
    "a.c7Q~" + "d" * 31,
    "a-c8Q~" + "d" * 34,
    *("/" * 76 + mark + "bbbbbQ==" for mark in ("APIM", "ACDb", "+ABa", "+AMC", "+ASt")),
    *("/" * 33 + mark + "Pbbbbb=" for mark in ("AIoT", "+ASb", "+AEh", "+ARm")),
    "a" * 44 + "AzFu" + "b-b_bw==",
    "a" * 42 + "AzSe" + "Dbbbbb",
    "a" * 42 + "+ACR" + "Abbbbb",
    "a" * 33 + "AzCa" + "Pbbbbb=",
    "oy2" + "p" + "0" * 15 + "q" + "1" * 11 + "e3a" + "2" * 11 + "4",
    "npm_" + "aZ9" * 12,
    "x-ghcr-" + "signature=a b",
]


def first_recorded_message():
    with shared("recordings/jobs.jsonl").open() as lines:
        return json.loads(next(lines))["message"]


def printed(output):
    return output.partition("\nfrom here\n")[2].partition("\nto here\n")[0].split("\n")


def test_the_hubs_patterns_hide_what_those_of_github_com_do(harrier, github, meeting):
    # Each also with one character missing, to find the patterns' edges.
    near = [each[:at] + each[at + 1 :] for each in CREDENTIALS for at in range(len(each))]
    lines = [*CREDENTIALS, *near, *(shape.format(each) for each in CREDENTIALS for shape in ("é{}é", "a {}; b"))]
    (meeting / "lines").write_text("\n".join(["from here", *lines, "to here", ""]))
    from_the_hub = printed(harrier.run_steps(f"- run: cat {meeting}/lines"))
    assert from_the_hub[: len(CREDENTIALS)] == ["***"] * len(CREDENTIALS)

    mask = first_recorded_message()["mask"]
    assert all(any(re.search(hint["value"], each) for each in CREDENTIALS) for hint in mask)
    job = github.add_job(f"cat {meeting}/lines", mask=mask)
    harrier.call("serve", "--jitconfig", github.jit_config())
    assert from_the_hub == printed("\n".join(github.log_of(job)))


def test_a_job_that_asks_for_the_debugger_is_told_and_runs(harrier, github):
    for asks in True, False:
        job = github.add_job("true", enableDebugger=asks)
        harrier.call("serve", "--jitconfig", github.jit_config())
        setup = github.results[job]["stepResults"][0]
        assert (github.results[job]["conclusion"], setup["name"]) == ("succeeded", "Set up job")
        assert [each["level"] for each in setup["annotations"] if "debugger" in each["message"]] == ["warning"] * asks


def test_a_feature_needs_a_value_and_a_hub_of_ones_own(harrier, hub):
    workflow = harrier.job_workflow("true")
    assert "--feature takes NAME=VALUE" in harrier.call("run", workflow, "--feature", "x", expect=2).stderr
    assert "--feature" in harrier.call("run", workflow, *hub.run_flags, *MARKERS, expect=2).stderr


def test_a_standing_hub_sends_its_features(harrier):
    hub = harrier.start_hub(*ARTIFACTS_FILE)
    harrier.register(hub)
    harrier.start("serve")
    assert harrier.submit(hub, 'grep subjects "$GITHUB_ARTIFACTS_LIST"').wait() == 0


@pytest.fixture
def run_old_action(harrier, scratch):
    """Runs a node20 action, with Nodes that only say which they are."""
    harrier.write("actions/acme/old/action.yml", "runs: {using: node20, main: action.yml}", scratch)
    for major in 20, 24:
        harrier.write(f"node-{major}", f"#!/bin/sh\necho this is {major}\n", scratch).chmod(0o755)
    flags = ["--actions", scratch / "actions", "--config", harrier.config('[node]\n20 = "node-20"\n24 = "node-24"\n')]

    def run(*features, opts_out=False):
        step = {"uses": "acme/old@v1", "env": {"ACTIONS_ALLOW_USE_UNSECURE_NODE_VERSION": opts_out}}
        return harrier.run_steps(json.dumps([step]), *flags, *(f"--feature={each}" for each in features))

    return run


def test_a_node20_action_moves_to_node24_unless_it_may_opt_out(run_old_action):
    moved = "##[warning]Node.js 20 is deprecated. The following actions target Node.js 20 but are being forced"
    assert_in_order(run_old_action("actions.runner.warnonnode20=false"), "To keep it on Node 20", "this is 24", moved)
    output = run_old_action("actions.runner.requirenode24=true", opts_out=True)
    assert_in_order(output, "this is 24", moved, "acme/old@v1")
    assert "To keep it on Node 20" not in output


def test_an_action_left_on_node20_is_warned_of_with_the_dates(run_old_action):
    output = run_old_action(opts_out=True)
    assert_in_order(output, "this is 20", "##[warning]", "acme/old@v1", "June 16th, 2026", "September 23rd, 2026")
    assert "being forced" not in output
    output = run_old_action("actions.runner.usenode24bydefault=false", "actions_runner_node20_removal_date=Friday")
    assert_in_order(output, "this is 20", "removed on Friday")
    assert "##[warning]" not in run_old_action("actions.runner.warnonnode20=false", opts_out=True)


def test_composite_markers_enclose_each_inner_step(harrier, scratch):
    def composite(name, *steps):
        harrier.write(f"acme/{name}/action.yml", json.dumps({"runs": {"using": "composite", "steps": steps}}), scratch)

    composite("inner", {"name": "${{ env.A }};]\nmore", "env": {"A": "50%"}, "shell": "sh", "run": "true"})
    composite(
        "outer",
        {"id": "in", "uses": "acme/inner@v1"},
        {"id": "no", "if": "false", "shell": "sh", "run": "true"},
        {"id": "soft", "continue-on-error": True, "shell": "sh", "run": "false"},
        {"id": "bad", "if": "fromJSON('{')", "shell": "sh", "run": "true"},
        {"id": "never", "if": "always()", "shell": "sh", "run": "true"},
    )
    run = ["- {id: a, uses: acme/outer@v1}", "--actions", scratch]
    assert "-action " not in harrier.run_steps(*run, expect=1)
    output = re.sub(r"(?<!skipped);duration_ms=\d+", "", harrier.run_steps(*run, *MARKERS, expect=1))
    assert re.findall(r"^##\[(\w+-action .*|error)\]", output, re.MULTILINE) == [
        "start-action display=Run acme/inner@v1;id=a.in",
        "start-action display=50%25%3B%5D;id=a.in.__run",
        "end-action id=a.in.__run;outcome=success;conclusion=success",
        "end-action id=a.in;outcome=success;conclusion=success",
        "start-action display=Run true;id=a.no",
        "end-action id=a.no;outcome=skipped;conclusion=skipped;duration_ms=0",
        "start-action display=Run false;id=a.soft",
        "error",
        "end-action id=a.soft;outcome=failure;conclusion=success",
        "start-action display=Run true;id=a.bad",
        "error",
        "end-action id=a.bad;outcome=failure;conclusion=failure",
    ]


def declaring(*texts):
    """A step that writes each text to GITHUB_ARTIFACTS, and one that prints the list."""
    steps = [{"run": f'touch a b c; printf "{text}" > "$GITHUB_ARTIFACTS"', "if": "always()"} for text in texts]
    return [*steps, {"run": 'echo "list: $(cat "$GITHUB_ARTIFACTS_LIST")."', "if": "always()"}]


def subjects(output):
    return [tuple(each.values()) for each in json.loads(re.search(r"^list: (.*)\.$", output, re.M)[1])["subjects"]]


def test_the_artifacts_file_counts_only_with_its_flag(harrier):
    empty, zeros = "sha256:" + hashlib.sha256().hexdigest(), "sha256:" + "0" * 64
    steps = json.dumps(declaring(f"absent/../a\\rOCI://image@{zeros}\\r\\n", "c\\nfile://", f"b\\na@{zeros}\\nc"))
    assert "list: .\n" in harrier.run_steps(steps)
    output = harrier.run_steps(steps, *ARTIFACTS_FILE, expect=1)
    assert_in_order(output, "Captured 2", "line 2: file:// entries must include a path", "line 2: 'a' was declared")
    assert subjects(output) == [("a", empty, "file"), ("b", empty, "file"), ("image", zeros, "oci")]


@once
def test_an_artifacts_path_in_a_container_is_the_containers(docker, harrier):
    job = {"runs-on": "x", "container": docker.busybox, "steps": declaring("$GITHUB_WORKSPACE/a", "/etc/passwd")}
    workflow = harrier.workflow(json.dumps({"on": "push", "jobs": {"a": job}}))
    output = harrier.call("run", workflow, *ARTIFACTS_FILE, expect=1).stdout
    assert "'/etc/passwd' is in no folder that the container shares" in output
    assert [name for name, _, _ in subjects(output)] == ["a"]


def test_a_composite_action_names_its_own_repository(harrier, scratch):
    def composite(path, step, folder=None):
        harrier.write(f"{path}/action.yml", json.dumps({"runs": {"using": "composite", "steps": [step]}}), folder)

    for folder, owner in (None, "the workflow"), (scratch / "acme/kit", "the kit"):
        composite("first", {"uses": "$/second"}, folder)
        composite("second", {"uses": "$//deep/third"}, folder)
        composite("deep/third", {"shell": "sh", "run": f"echo $((6 * 7)) from {owner}"}, folder)
    steps = """
        - uses: acme/kit/first@v1
        - uses: $/first
        - run: 'mkdir local; echo "runs: {using: composite, steps: [uses: $/second]}" > local/action.yml'
        - uses: ./local
    """
    output = harrier.run_steps(steps, "--actions", scratch)
    assert re.findall("42 from the (.*)", output) == ["kit", "workflow", "workflow"]
    output = harrier.run_steps(steps, "--actions", scratch, "--feature", "actions_self_repository=false", expect=1)
    assert "Unable to resolve '$/first'" in output
