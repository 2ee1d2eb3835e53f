"""Jobs write into the operator's tools, which never change."""

import json
import os
import subprocess
import zipfile

import pytest

from support import needs_root, once

TOOL = "Python/3.11.0/x64"
# As pip does, and more.
WRITES = f"""
cd "$RUNNER_TOOL_CACHE/{TOOL}"
test ! -e bin/new -a -e lib/old -a "$(cat lib/notes)" = "$NOTES"
echo more >> lib/notes; touch bin/new; rm lib/old; mv lib/package lib/~ackage; mkdir lib/package
test "$(cat lib/notes)" = "$NOTES"more -a -e lib/~ackage/file
"""


@pytest.fixture
def tools(harrier, scratch):
    folder = scratch / "tools, shared"
    for name in "bin/python", "lib/old", "lib/notes", "lib/package/file", "../x64.complete":
        harrier.write(os.path.normpath(f"{TOOL}/{name}"), "first", folder)
    return folder


def snapshot(folder):
    return {path: (path.lstat().st_mode, path.lstat().st_ctime_ns) for path in folder.rglob("*")}


def serve(harrier, hub, tools, runners=2):
    pool = f'[[pool]]\nname = "a"\nlabels = ["a"]\nrunners = {runners}'
    harrier.start("serve", "--config", harrier.config(f'[jobs]\ntool_cache = "{tools}"\n{pool}', hub))


@needs_root
def test_each_job_writes_into_its_own_view_and_sees_the_operators_changes(harrier, hub, tools, meeting):
    serve(harrier, hub, tools)
    for notes in "first", "longer than the first":
        (tools / TOOL / "lib/notes").write_text(notes)
        before = snapshot(tools)
        meet = f"mktemp -p {meeting}; until [ $(($(ls {meeting} | wc -l) % 2)) = 0 ]; do sleep 0.05; done"
        jobs = [harrier.submit(hub, WRITES + meet, "a", env={"NOTES": notes}) for _ in range(2)]
        assert [job.wait() for job in jobs] == [0, 0], jobs[0].output()
        assert snapshot(tools) == before and "own copy" not in jobs[0].output()
    assert len(list(harrier.state.glob("tool-layers/*"))) == 1 and not list(
        harrier.state.glob("runners/*/tool-changes")
    )


@pytest.mark.parametrize("kind", ["docker", pytest.param("podman", marks=once)])
def test_a_container_of_any_user_writes_into_them(harrier, scratch, tools, kind, request):
    engine = request.getfixturevalue(kind)
    # Docker's own mount takes no comma in a path.
    tools = tools.rename(scratch / "tools")
    before = snapshot(tools)
    for options in "", "--user 1234":
        workflow = harrier.job_workflow(
            WRITES, container={"image": engine.busybox, "options": options}, env={"NOTES": "first"}
        )
        harrier.call("run", workflow, env={"RUNNER_TOOL_CACHE": str(tools)})
    assert snapshot(tools) == before and not engine.volumes()


@needs_root
def test_without_root_a_runner_has_a_copy_that_follows_the_operators(harrier, tools):
    config = harrier.config(f'[jobs]\ntool_cache = "{tools}"')
    for notes in "first", "second":
        (tools / TOOL / "lib/notes").write_text(notes)
        (tools / f"{TOOL}.complete").touch()
        before = snapshot(tools)
        output = harrier.run_steps_as_nobody(f"- {json.dumps({'run': WRITES, 'env': {'NOTES': notes}})}", config)
        assert "its own copy of the tools" in output and snapshot(tools) == before


@once
@needs_root
def test_the_real_pip_installs_into_a_python_that_root_owns(harrier, hub, scratch):
    tools = scratch / "tools"
    if subprocess.run(["/usr/bin/python3", "-m", "venv", tools / TOOL]).returncode != 0:
        pytest.skip("needs python3-venv, which ./dev test installs")
    (tools / f"{TOOL}.complete").touch()
    with zipfile.ZipFile(scratch / "greet-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greet.py", "def main(): print('greeted', 6 * 7)")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"greet-1.dist-info/{name}", text)
    before = snapshot(tools)
    serve(harrier, hub, tools, 1)
    script = f"""PATH=$RUNNER_TOOL_CACHE/{TOOL}/bin:$PATH
        pip install --no-index --find-links {scratch} greet; pip uninstall -y setuptools; greet"""
    job = harrier.submit(hub, script, "a")
    assert job.wait() == 0 and "greeted 42" in job.output() and snapshot(tools) == before


@needs_root
def test_a_tool_that_cannot_be_copied_is_still_offered(harrier, tools):
    (tools / TOOL / "lib/old").chmod(0o600)
    script = f'test "$(cat "$RUNNER_TOOL_CACHE/{TOOL}/lib/notes")" = first'
    config = harrier.config(f'[jobs]\ntool_cache = "{tools}"')
    output = harrier.run_steps_as_nobody(f"- {json.dumps({'run': script})}", config)
    assert f"since {tools / TOOL}/lib/old cannot be copied" in output


@needs_root
def test_a_tool_on_a_mount_of_its_own_is_there_and_writable(harrier, scratch, tools):
    disk = (tools / TOOL).rename(scratch / "disk")
    (tools / TOOL).mkdir()
    before = snapshot(disk)
    run = harrier.command(["run", harrier.job_workflow(WRITES, env={"NOTES": "first"})])
    subprocess.run(
        ["unshare", "-m", "sh", "-ec", 'mount --bind "$0" "$1"; shift; exec "$@"', disk, tools / TOOL, *run],
        cwd=harrier.repository,
        env={**harrier.environment, "RUNNER_TOOL_CACHE": str(tools)},
        check=True,
    )
    assert snapshot(disk) == before


@needs_root
def test_harriers_own_path_has_no_folder_of_the_tools(harrier, hub, scratch, tools):
    (scratch / "link").symlink_to(tools / TOOL)
    harrier.write(".path", f"{tools / TOOL}/bin:{scratch}/link/bin:/usr/bin:/bin", harrier.state)
    serve(harrier, hub, tools, 1)
    job = harrier.submit(hub, 'echo "path $PATH"; sleep 600', "a")
    job.wait_for_output(f"path {tools / TOOL}/bin:")
    (record,) = harrier.state.glob("runners/*/job.json")
    with open(f"/proc/{json.loads(record.read_text())['worker_pid']}/environ") as variables:
        assert "PATH=/usr/bin:/bin" in variables.read().split("\0")
