"""What a job has on Windows that the official runner does not give it."""

import os
import shutil
import signal

import pytest

from support import assert_in_order, wait_for
from windows_rig import PROGRAM, python_step

# A grandchild with no console, no parent and no RUNNER_TRACKING_ID.
HIDE_A_PROCESS = python_step(
    """
    import os, subprocess, sys
    del os.environ["RUNNER_TRACKING_ID"]
    flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    start = f"import subprocess as s, sys; s.Popen([sys.executable, '-c', sys.argv[1]], creationflags={flags})"
    subprocess.run([sys.executable, "-c", start, "import time; time.sleep(600)  # hidden"], stdout=subprocess.DEVNULL)
    """
)


@pytest.fixture
def served(windows):
    windows.register("builder")
    windows.start("serve")
    return windows


def test_no_process_outlives_its_job_and_a_neighbours_stays(windows):
    windows.configure("[[pool]]\nname = 'pair'\nrunners = 2\n")
    windows.start("serve")
    runs = {name: windows.submit(HIDE_A_PROCESS, windows.waiting_step(name)) for name in ("one", "two")}
    for name, run in runs.items():
        run.wait_for_output(f"\n{name} waits")
    assert len(windows.processes_with("# hidden")) == 2

    windows.release("one")
    assert runs["one"].wait() == 0 and "Terminate orphan process: pid" in runs["one"].output()
    wait_for(lambda: len(windows.processes_with("# hidden")) == 1)
    windows.release("two")
    assert runs["two"].wait() == 0
    wait_for(lambda: not windows.processes_with("# hidden"))


def test_a_worker_that_dies_takes_its_processes_along_and_its_job_is_failed(served):
    run = served.submit(HIDE_A_PROCESS, served.waiting_step("doomed"))
    run.wait_for_output("\ndoomed waits")
    assert served.processes_with("# hidden")
    [worker] = served.processes_with("harrier.exe worker")
    os.kill(worker, signal.SIGKILL)

    assert run.wait() == 1 and "before the job was complete" in run.output()
    wait_for(lambda: not served.processes_with("python.exe"), "the job's processes to end")
    assert "\nnext" in served.run(python_step("print('next')"))


def test_ctrl_c_reaches_one_step_and_not_its_neighbour(served):
    sleeper = python_step(
        """
        import time
        try:
            open(r"C:\\meeting\\asleep", "w")
            for _ in range(3000):
                time.sleep(0.1)
        except KeyboardInterrupt:
            print("gently", "interrupted")
        """,
        id="sleeper",
        background=True,
    )
    beside = served.waiting_step("beside") | {"background": True}
    release = python_step(r"open(r'C:\meeting\beside', 'w')")
    output = served.run(sleeper, beside, served.waiting_step("asleep"), {"cancel": "sleeper"}, release)
    assert "\ngently interrupted" in output and "\nbeside goes on" in output


def test_clean_up_follows_no_link_and_copes_with_read_only_and_locked_files(served):
    precious = served.wine.drive_c / "precious"
    precious.mkdir()
    (precious / "file").write_text("kept")
    litter = python_step(
        """
        import os, stat
        os.chdir(os.environ["RUNNER_TEMP"])
        os.makedirs("objects/ab")
        for name in "objects/ab/read-only", "locked":
            open(name, "w").close()
        os.chmod("objects/ab/read-only", stat.S_IREAD)
        """
    )
    run = served.submit(litter, served.waiting_step("littered"))
    run.wait_for_output("\nlittered waits")
    temp = served.state / "work/builder/_temp"
    # Wine cannot make a junction, but shows a link of the host as one.
    (temp / "junction").symlink_to(precious)
    hold = f"import time; file = open(r'{served.wine.path(temp)}\\locked'); print('held', flush=True); time.sleep(600)"
    holder = served.wine.start("python", "-c", hold)
    holder.wait_for_output("held")
    served.release("littered")
    assert run.wait() == 0, run.output()

    listing = python_step(
        "import os; print('temp has', sorted(n for n in os.listdir(os.environ['RUNNER_TEMP']) if '.' not in n))"
    )
    assert "\ntemp has ['_github_workflow', '_runner_file_commands']" in served.run(listing)
    assert (precious / "file").read_text() == "kept"
    assert not list((served.state / "work").rglob("read-only"))


def test_a_work_folder_that_has_become_a_link_is_not_followed(served):
    precious = served.wine.drive_c / "precious"
    served.harrier.write("_temp/file", "kept", precious)
    served.run(python_step("print('first')"))
    shutil.rmtree(served.state / "work/builder")
    (served.state / "work/builder").symlink_to(precious)

    # Windows would let the link be removed, but Wine does not.
    run = served.submit(python_step("print('second')"))
    assert run.wait() == 1 and "has become a link, which Harrier cannot remove" in run.output()
    assert [path.name for path in precious.rglob("*")] == ["_temp", "file"]


def test_limits_are_set_and_named_in_the_log(windows):
    windows.configure("[isolation]\nmemory = '1G'\nprocesses = 50\ncpus = 1\n[[pool]]\nname = 'small'\n")
    windows.start("serve")
    # Wine keeps a job object's limits without enforcing them, and has none for CPUs.
    output = windows.run(python_step("print('ran' * 2)"))
    assert_in_order(
        output,
        "This job may use 1 GiB of memory",
        "limit of 1 CPUs is not enforced",
        "may use 50 processes",
        "\nranran",
    )


def test_steps_start_through_a_logon_with_that_accounts_folders(windows):
    windows.program = PROGRAM.with_name("harrier-own-logon.exe")
    windows.configure("[jobs]\nuser = 'root'\n[[pool]]\nname = 'other'\n[[pool.cache]]\nname = 'bazel'\n")
    windows.start("serve", env={"USERNAME": "SYSTEM", "HARRIER_LOG": "debug"})
    step = python_step(
        """
        import os
        print("as", os.environ["USERNAME"], "in", os.environ["USERPROFILE"], "HOME" in os.environ)
        with open(os.path.join(os.environ["HARRIER_CACHE_BAZEL"], "count"), "a+") as file:
            file.write("x")
            print("cache has", file.tell())
        """
    )
    assert_in_order(windows.run(step), "\nas root in C:\\users\\root False", "\ncache has 1")
    assert "\ncache has 2" in windows.run(step)


def test_work_folders_and_temp_go_where_the_operator_says(windows):
    windows.program = PROGRAM.with_name("harrier-own-logon.exe")
    windows.configure("[jobs]\nuser = 'root'\n[disk]\nwork_folder = 'C:\\w'\n[[pool]]\nname = 'short'\n")
    # As an old Notepad saves it.
    (windows.state / ".env").write_bytes("TEMP=C:\\meeting\r\nNOTE=größe\r\n".encode("cp1252"))
    windows.start("serve", env={"TMP": "C:\\windows"})
    step = python_step("import os; print('in', os.getcwd(), 'with', os.environ['TEMP'], os.environ['TMP'])")
    assert_in_order(windows.run(step), "\nin C:\\w\\harrier-", " with C:\\meeting C:\\users\\root")


def test_a_network_path_is_refused(windows):
    windows.configure("[jobs]\ntool_cache = '\\\\files\\tools'\n")
    assert "\\\\files\\tools is a network or device path" in windows.call("serve", expect=2).stderr


def test_jobs_get_their_own_copy_of_the_operators_tools(windows):
    tool = windows.wine.drive_c / "tools/Tool/1.0/x64"
    windows.harrier.write("long/" * 60 + "data.txt", "original", tool)
    tool.with_suffix(".complete").touch()
    windows.configure("[jobs]\ntool_cache = 'C:\\tools'\n[[pool]]\nname = 'tools'\n")
    windows.start("serve")
    step = python_step(
        """
        import os, pathlib
        tool = pathlib.Path(os.environ["RUNNER_TOOL_CACHE"], "Tool/1.0/x64")
        print("complete:", tool.with_suffix(".complete").exists())
        for file in tool.rglob("data.txt"):
            print("found", file.read_text())
            file.write_text("changed")
        """
    )
    assert_in_order(windows.run(step), "\ncomplete: True", "\nfound original")
    assert next(tool.rglob("data.txt")).read_text() == "original"
    tool.with_suffix(".complete").unlink()
    assert "\ncomplete: False" in windows.run(step)


def test_hooks_run_in_powershell(windows):
    windows.harrier.write("job's start.ps1", '"hook for $env:GITHUB_REPOSITORY"', windows.wine.drive_c / "my hooks")
    windows.configure("[jobs]\nstarted_hook = \"C:/my hooks/job's start.ps1\"\n[[pool]]\nname = 'hooked'\n")
    windows.start("serve")
    assert_in_order(windows.run(python_step("print('st' + 'ep')")), "\nhook for local/repository", "\nstep")
