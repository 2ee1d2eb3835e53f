"""The lint of includes, on a small tree."""

import subprocess
import sys

import pytest

from support import ROOT, once

pytestmark = once

TABLE = """# Architecture

## Folders

| Folder | Holds | Uses |
|---|---|---|
| `base/` | Tasks | |
| `devices/` | GPUs | base |
| `executors/` | Steps | devices |
| `worker/` | A job | executors |
| `daemon/` | Runners | executors |
| `cli/` | `main` | all |

## Other tables

| `worker/` | Ignored | daemon |
"""
SOUND = {
    "ARCHITECTURE.md": TABLE,
    "base/os/linux/files.cpp": "#include <unistd.h>\nvoid end() { ::close(0); }\n",
    "devices/linux/nvml.cpp": "#include <dlfcn.h>\n",
    "executors/linux/host.cpp": '#include "executors/linux/keeper.hpp"\n',
    "worker/job.cpp": """#include <fmt/core.h>
#include <vector>
#include "base/os/files.hpp"
// Not ::fork().
auto line = std::vector<int>::size_type('"') + std::size("::error(") + Wait<int>::begin();
""",
    "cli/main.cpp": '#include "daemon/daemon.hpp"\n#include "worker/job.hpp"\n',
    "tests/worker/job_test.cpp": '#include <unistd.h>\n#include "daemon/daemon.hpp"\n',
}


def lint(root, files):
    for name, text in {**SOUND, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([sys.executable, ROOT / "scripts/layers.py", root], capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, done.stdout.splitlines()


def test_a_sound_tree_passes(tmp_path):
    assert lint(tmp_path, {}) == (0, [])


@pytest.mark.parametrize(
    "name, line, fault",
    [
        ("base/log.hpp", '#include "worker/job.hpp"', "base/ may not include worker/job.hpp"),
        ("base/log.hpp", "#include <worker/job.hpp>", "base/ may not include worker/job.hpp"),
        ("worker/steps/a.cpp", '#include "daemon/daemon.hpp"', "worker/ may not include daemon/daemon.hpp"),
        ("worker/a.cpp", '#include "base/../daemon/daemon.hpp"', "base/../daemon/daemon.hpp is in no folder"),
        ("worker/a.cpp", "#include <unistd.h>", "<unistd.h> is a system header"),
        ("base/os/files.hpp", "#include <sys/types.h>", "<sys/types.h> is a system header"),
        ("base/net/a.cpp", "#include <boost/asio/posix/descriptor.hpp>", "<boost/asio/posix/descriptor.hpp> is a sys"),
        ("worker/a.cpp", "int pid = ::getpid();", "::getpid() is a system call"),
        ("worker/a.cpp", '#include "executors/linux/keeper.hpp"', "executors/linux/keeper.hpp is for Linux alone"),
        ("base/os/linux/a.cpp", '#include "base/os/windows/a.hpp"', "base/os/windows/a.hpp is for Windows alone"),
        ("devices/a.cpp", "#include <windows.h>", "<windows.h> is a system header"),
        ("worker/a.cpp", "#ifdef _WIN32", "this asks for the system by a macro"),
        ("cli/a.cpp", '#include "base/os/linux/a.hpp"', "base/os/linux/a.hpp is for Linux alone"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, line, fault):
    code, [finding] = lint(tmp_path, {name: f"/* Two\n lines. */\n{line}\n"})
    assert code == 1 and finding.startswith(f"{name}:3: {fault}")


@pytest.mark.parametrize(
    "files, fault",
    [
        ({"web/page.cpp": ""}, "web/: it has no row"),
        ({"ARCHITECTURE.md": TABLE.replace("Tasks | |", "Tasks | cli |")}, "uses 'cli', which has no row above it"),
        ({"ARCHITECTURE.md": TABLE.replace("## Folders", "## Layers")}, "there is no table"),
    ],
)
def test_the_table_must_cover_the_tree_and_point_one_way(tmp_path, files, fault):
    code, [finding] = lint(tmp_path, files)
    assert code == 1 and fault in finding
