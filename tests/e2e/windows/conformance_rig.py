"""Runs the workflows in conformance/ on a Windows runner under Wine, and says how each ended.

conformance/README.md describes the cases.
"""

import contextlib
import difflib
import io
import json
import re
import shutil
import signal
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath

import pytest

from support import Harrier, wait_for
from wine_rig import HUB_NAME, SYSTEM_PATH, Wine, apps, skip_without_wine

FOLDER = Path(__file__).resolve().parent / "conformance"
RUNNER_NAME = "judged"
# What the runner says in these is its own business.
OWN_STEPS = {"Set up job", "Complete job"}
OWN_LINES = ("##[start-action", "##[end-action", "Prepare all required actions")
FOLDERS_STEP = r"""
- shell: cmd
  run: echo folders;%GITHUB_WORKSPACE%;%RUNNER_TEMP%;%RUNNER_TOOL_CACHE%
"""


class Case:
    def __init__(self, workflow):
        self.workflow = workflow
        self.expectation = workflow.with_suffix(".json")

    def header(self, name):
        return re.findall(rf"^# {name}: (.*)$", self.workflow.read_text(), re.MULTILINE)

    def record(self, outcome):
        self.expectation.write_text(as_text(outcome))

    def check(self, outcome):
        # A shell that never ran would pass a case that has only conclusions.
        for pattern in self.header("log") or pytest.fail(f"{self.workflow.name} needs a line '# log: REGEX'"):
            lines = [line for job in outcome.values() for step in job["steps"] for line in step.get("log", [])]
            assert any(re.fullmatch(pattern, line) for line in lines), f"no line is {pattern}:\n{as_text(outcome)}"
        expected, got = (as_text(each).splitlines() for each in (json.loads(self.expectation.read_text()), outcome))
        if got != expected:
            difference = difflib.unified_diff(expected, got, self.expectation.name, "this run", n=6, lineterm="")
            pytest.fail("\n".join(difference), pytrace=False)


def as_text(outcome):
    return json.dumps(outcome, indent=1, ensure_ascii=False) + "\n"


def cases():
    return [
        pytest.param(case, id=case.workflow.stem, marks=[getattr(pytest.mark, name) for name in case.header("mark")])
        for case in sorted(map(Case, sorted(FOLDER.glob("*.yml"))), key=lambda case: case.header("last"))
    ]


def make_stand_ins(wine):
    """Real programs are needed to see a command line as it is. pip's launcher passes its own on, untouched."""
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.write(FOLDER / "stand_in.py", "__main__.py")
    launcher = (apps() / "Lib/site-packages/pip/_vendor/distlib/t64.exe").read_bytes()
    (wine.drive_c / "stand-ins").mkdir()
    for name in "bash", "sh", "powershell", "pwsh", "cmd", "python", "docker", "show":
        program = wine.drive_c / "stand-ins" / name / f"{name}.exe"
        program.parent.mkdir()
        program.write_bytes(launcher + b"#!C:\\python\\python.exe\n" + script.getvalue())


def printed_lines(log):
    """Of the group that opens a step, only the shell is kept."""
    lines = []
    in_opening = False
    for line in log.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").split("\n")[:-1]:
        line = re.sub(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", line)
        in_opening = (in_opening or line.startswith("##[group]Run ")) and not line.startswith("##[error]")
        if line.startswith("shell: ") or not (in_opening or line.startswith(OWN_LINES)):
            lines.append(re.sub(r"\x1b\[[\d;]*m", "", line))
        in_opening = in_opening and line != "##[endgroup]"
    return lines


def without_empty(**fields):
    return {name: value for name, value in fields.items() if value}


def annotations_of(record):
    def kept(annotation):
        # With no file, the line is one of the log's.
        place = ["path", "startLine", "startColumn"] if annotation.get("path") else []
        return without_empty(**{key: annotation.get(key) for key in ["level", "message", "title", *place]})

    return [kept(each) for each in record.get("annotations", [])]


def outcome_of_step(job_folder, step):
    log, summary = (job_folder / "steps" / f"{step['external_id']}.{kind}" for kind in ("log", "md"))
    return without_empty(
        name=step["name"],
        conclusion=step["conclusion"],
        log=step["name"] not in OWN_STEPS and log.exists() and printed_lines(log.read_bytes()),
        annotations=annotations_of(step),
        summary=summary.exists() and summary.read_bytes().decode(errors="backslashreplace"),
    )


def outcome_of_run(run_folder):
    jobs = {}
    for file in run_folder.glob("jobs/*/result.json"):
        result = json.loads(file.read_text())
        steps = [outcome_of_step(file.parent, step) for step in sorted(result["steps"], key=lambda s: s["number"])]
        jobs[result["name"]] = without_empty(
            conclusion=result["conclusion"],
            outputs={name: output["value"] for name, output in sorted(result["outputs"].items())},
            annotations=annotations_of(result),
        ) | {"steps": steps}
    return dict(sorted(jobs.items()))


class Bench:
    """A hub on Linux, and a Windows that trusts it. The caller starts a runner there."""

    def __init__(self, harrier, wine, listen):
        self.harrier = harrier
        self.wine = wine
        names = ["--host-name", "127.0.0.1", "--host-name", HUB_NAME]
        self.hub = harrier.start_hub("--actions", FOLDER / "actions", *names, listen=listen)
        self.url = self.hub.url.replace("127.0.0.1", HUB_NAME)
        self.folders = []
        wine.trust(self.hub.ca_file)
        # Links give the programs the same paths on every machine, and let a case go without one.
        self.programs = {"pwsh": apps() / "powershell", "python": apps()}
        for name, folder in self.programs.items():
            (wine.drive_c / name).symlink_to(folder)
        # With no docker, the official runner fails a container job for that, before it comes to its real reason.
        wine.set_system_variables(PATH=";".join([*SYSTEM_PATH, r"C:\pwsh", r"C:\python", r"C:\stand-ins\docker"]))
        make_stand_ins(wine)

    def wait_for_runner(self, runner):
        """Also learns where that runner keeps its folders."""
        wait_for(lambda: self.hub.online_runners() or runner.process.poll() is not None, "the runner")
        assert runner.process.poll() is None, runner.output()
        output = self.harrier.run_steps(FOLDERS_STEP, *self.hub.run_flags)
        workspace, temp, tools = map(PureWindowsPath, re.search(r"^folders;(.*)$", output, re.MULTILINE)[1].split(";"))
        self.folders = [(temp, "temp"), (tools, "tools"), (workspace, "workspace"), (workspace.parents[1], "work")]

    def normalised(self, value):
        if isinstance(value, dict):
            return {name: self.normalised(each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.normalised(each) for each in value]
        if isinstance(value, str):
            for folder, name in self.folders:
                value = value.replace(str(folder), f"<{name}>")
            value = re.sub(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<guid>", value)
        return value

    @contextlib.contextmanager
    def without(self, programs):
        for name in programs:
            (self.wine.drive_c / name).unlink()
        try:
            yield
        finally:
            for name in programs:
                (self.wine.drive_c / name).symlink_to(self.programs[name])

    def run(self, case):
        runs = self.hub.folder / "runs"
        earlier = set(runs.iterdir())
        workflow = self.harrier.workflow(case.workflow.read_text(), case.workflow.name)
        secrets = [word for secret in case.header("secret") for word in ("--secret", secret)]
        with self.without(case.header("without")):
            run = self.harrier.start("run", workflow, *self.hub.run_flags, *secrets)
            try:
                for line in case.header("cancel-after"):
                    run.wait_for_output(f"\n{line}\n")
                    run.process.send_signal(signal.SIGINT)
                assert run.wait() in (0, 1), run.output()
            finally:
                print(run.output())
                run.stop(signal.SIGINT)
                self.harrier.started.remove(run)
        [folder] = set(runs.iterdir()) - earlier
        return self.normalised(outcome_of_run(folder))


@contextlib.contextmanager
def open_bench(listen="127.0.0.1:0"):
    skip_without_wine()
    with contextlib.ExitStack() as stack:
        scratch = Path(tempfile.mkdtemp(prefix="harrier-e2e-")).resolve()
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        harrier = Harrier(scratch)
        stack.callback(harrier.stop_all)
        yield Bench(harrier, stack.enter_context(Wine(scratch)), listen)
