"""JAX's Windows workflow, unedited, on two runners of the service that the MSI installs, with the real actions,
PowerShell, git, Pythons, pip and pytest. It runs twice, and the second run must find pip's cache of the first. It is
not collected by default, needs root and micromamba, and takes about seven minutes:

    HARRIER_STOCK_ACTIONS=FOLDER python3 -m pytest -s tests/e2e/windows/peer_jax_windows.py

FOLDER holds each action at the commit that the workflow pins, as in checkout@b4ffde65f4.../action.yml. All of it runs
in a network with no route out. The stand-ins are the hub for github.com, a local index for PyPI, a tool cache of
conda-forge's Pythons for setup-python's downloads, and PROJECT for JAX's sources and Bazel's build.
"""

import io
import json
import re
import shutil
import zipfile

import pytest

from artifact_rig import windows_with_artifacts
from peer_first_day import given
from peer_workflows import commit_all
from python_rig import PYTHONS, downloads, serving_index
from support import PATIENCE, assert_in_order, shared
from windows_rig import PROGRAM, package
from wine_rig import SYSTEM_PATH, apps, made_by

WORKFLOW = ".github/workflows/jax-windows.yml"
LABEL = "win-2019-16core"
# As much of JAX as its workflow touches.
PROJECT = {
    "pyproject.toml": """
        [build-system]
        requires = ["setuptools", "wheel"]
        build-backend = "setuptools.build_meta"
    """,
    "setup.py": """
        from setuptools import setup

        setup(name="jax", version="0.4.25", packages=["jax"])
    """,
    "build/test-requirements.txt": "pytest-xdist\nwheel\n",
    "build/build.py": r"""
        import json, os, pathlib, platform, subprocess, sys, tempfile

        tag = "cp{0}{1}-cp{0}{1}-win_amd64".format(*sys.version_info)
        build = {"python": platform.python_version(), "arguments": sys.argv[1:]}
        build.update({name: os.environ[name] for name in ("BAZEL_VC", "JAXLIB_RELEASE", "MSSdk", "RUNNER_NAME")})
        files = {
            "jaxlib/__init__.py": "def add(a, b):\n    return a + b\n",
            "jaxlib/build.json": json.dumps(build),
            "jaxlib-0.4.25.dist-info/METADATA": "Metadata-Version: 2.1\nName: jaxlib\nVersion: 0.4.25\n",
            "jaxlib-0.4.25.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        }
        os.mkdir("dist")
        with tempfile.TemporaryDirectory() as tree:
            for name, text in files.items():
                pathlib.Path(tree, name).parent.mkdir(exist_ok=True)
                pathlib.Path(tree, name).write_bytes(text.encode())
            subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", "dist", tree], check=True)
    """,
    "jax/__init__.py": "from jaxlib import add\n",
    "tests/api_test.py": r"""
        import json, os, pathlib, platform

        import jax
        import jaxlib


        def test_jaxlib_is_this_pythons_wheel():
            build = json.loads(pathlib.Path(jaxlib.__file__).with_name("build.json").read_text())
            assert build["python"] == platform.python_version() and "site-packages" in jaxlib.__file__


        def test_jax_is_the_checkout():
            assert pathlib.Path(jax.__file__).parents[1].samefile(os.environ["GITHUB_WORKSPACE"])


        def test_the_workflows_variables_reach_a_worker(worker_id):
            assert worker_id.startswith("gw") and os.environ["JAX_ENABLE_CHECKS"] == "true"
            assert r"C:\\msys64\\;C:\\msys64\\usr\\bin\\;" in os.environ["PATH"]
    """,
    "examples/examples_test.py": """
        import jax


        def test_add():
            assert jax.add(40, 2) == 42
    """,
}


def run_workflow(windows):
    """The log of each job, by its Python."""
    run = windows.harrier.start("run", WORKFLOW, *windows.hub.run_flags)
    code = run.process.wait(15 * PATIENCE)
    output = re.sub(r"\x1b\[[0-9;]*m", "", run.output())
    print(output)
    assert code == 0 and "##[error]" not in output and "Error while canceling" not in output
    assert output.count("##[warning]") == output.count("##[warning]Node.js 20 is deprecated")
    logs = dict.fromkeys(PYTHONS, "")
    for piece in f"\n{output}".split(f"\n==> {LABEL} ")[1:]:
        logs[piece.split()[0]] += piece
    return logs


def stored_artifacts(hub):
    records = hub.folder.glob("**/artifacts/*.json")
    return {json.loads(record.read_text())["name"]: zipfile.ZipFile(record.with_suffix(".zip")) for record in records}


@pytest.fixture
def actions(scratch):
    stock = given("HARRIER_STOCK_ACTIONS")
    for owner, name, commit in re.findall(r"uses: (.+)/(.+)@(\w{40})", shared(f"workflows/{WORKFLOW}").read_text()):
        if not (stock / f"{name}@{commit}").is_dir():
            pytest.skip(f"needs {name}@{commit} in {stock}")
        shutil.copytree(stock / f"{name}@{commit}", scratch / "actions" / owner / name)
    return scratch / "actions"


def test_jax_builds_and_tests_its_wheels(actions, harrier, wine):
    if not PROGRAM.exists():
        pytest.skip(f"needs {PROGRAM}; run ./dev windows")
    for name, text in {**PROJECT, WORKFLOW: ""}.items():
        harrier.write(name, text)
    shutil.copyfile(shared(f"workflows/{WORKFLOW}"), harrier.repository / WORKFLOW)
    commit_all(harrier.repository)

    kept, git = downloads(wine), made_by("windows/git.sh")
    package("0.1.0")
    releases = {each.name.rpartition(".")[0]: each.name for each in (kept / "tools/Python").iterdir()}
    for file in (kept / "system32").iterdir():
        if not (link := wine.drive_c / "windows/system32" / file.name).is_symlink() and not link.exists():
            link.symlink_to(file)

    with (
        windows_with_artifacts(harrier, wine, "--actions", actions) as windows,
        serving_index(wine, kept / "index") as wheels_sent,
    ):
        # With no Python, so that only setup-python can provide one.
        wine.set_system_variables(PATH=";".join([*SYSTEM_PATH, *map(wine.path, [apps() / "powershell", git / "bin"])]))
        wine.stop()
        windows.install()
        windows.register("builder", "--labels", LABEL, "--count", "2")
        with (windows.state / "harrier.toml").open("a") as settings:
            settings.write(f"[jobs]\ntool_cache = '{wine.path(kept / 'tools')}'\n")
        windows.call("reload")
        windows.wait_for_states("idle", "idle")

        logs = run_workflow(windows)
        artifacts = stored_artifacts(windows.hub)
        assert sorted(artifacts) == sorted(f"wheels-{LABEL}-{python}" for python in PYTHONS)
        builders = set()
        for python, log in logs.items():
            wheel = "jaxlib-0.4.25-cp{0}-cp{0}-win_amd64.whl".format(python.replace(".", ""))
            assert_in_order(
                log,
                "Found 0 runs to cancel.",
                "Cancel Complete.",
                "git version 2.",
                f"Successfully set up CPython ({releases[python]})",
                "pip cache is not found",
                " pytest-xdist-",
                wheel,
                f"Artifact wheels-{LABEL}-{python} has been successfully uploaded!",
                "Successfully installed jax-0.4.25",
                "Successfully installed jaxlib-0.4.25",
                f"platform win32 -- Python {releases[python]},",
                " 4 passed",
                "Cache saved with the key",
            )
            artifact = artifacts[f"wheels-{LABEL}-{python}"]
            assert artifact.namelist() == [wheel]
            build = json.loads(zipfile.ZipFile(io.BytesIO(artifact.read(wheel))).read("jaxlib/build.json"))
            builders.add(build.pop("RUNNER_NAME"))
            assert build == {
                "python": releases[python],
                "arguments": ["--bazel_options=--color=yes", "--verbose"],
                "BAZEL_VC": r"C:\Program Files (x86)\Microsoft Visual Studio\2019\Enterprise\VC",
                "JAXLIB_RELEASE": "true",
                "MSSdk": "1",
            }
        assert len(builders) == 2

        # Each `pip install -e` needs setuptools anew, and without these folders only the hub and the index have it.
        windows.wait_for_states("idle", "idle")
        caches = list(wine.drive_c.glob("**/pip/[cC]ache"))
        assert caches and any("setuptools" in wheel for wheel in wheels_sent)
        for cache in caches:
            shutil.rmtree(cache)
        wheels_sent.clear()
        for python, log in run_workflow(windows).items():
            assert_in_order(log, "Cache restored from key", f"Python {releases[python]},", " 4 passed")
        assert wheels_sent == []
