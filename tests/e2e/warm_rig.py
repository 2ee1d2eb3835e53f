"""A pool with warm starts, behind a relay that counts its bytes, and repositories whose jobs begin in empty workspaces.

With HARRIER_STOCK_ACTIONS, a folder that has checkout@v4, the jobs use GitHub's own actions/checkout.
"""

import json
import os
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from distance import Distance
from host_rig import OwnHost
from support import wait_for

FIXTURES = Path(__file__).with_name("actions")
# The job user of a runner is its own only where the job user is the package's, or where the file says so.
JOB_USERS = '[jobs]\nuser = "nobody"\nuser_per_runner = true\n'


def make_actions(scratch):
    if not (FIXTURES / "node_modules").is_dir():
        pytest.skip(f"needs `npm ci` in {FIXTURES}")
    folder = scratch / "actions/actions"
    stock = os.environ.get("HARRIER_STOCK_ACTIONS")
    shutil.copytree(Path(stock, "checkout@v4") if stock else FIXTURES / "checkout", folder / "checkout")
    # Under the name that Harrier knows. Its packages are mounted where every user can reach them.
    toolkit = scratch / "toolkit"
    toolkit.mkdir()
    (folder / "cache").mkdir()
    shutil.copy(FIXTURES / "cache/action.yml", folder / "cache")
    (folder / "cache/main.js").write_text(f"import('{toolkit}/cache/main.js')")
    return folder.parent


class WarmHost:
    def __init__(self, harrier, settings, runners=1, prepare="", tables="", link=None):
        self.harrier = harrier
        self.hub = harrier.start_hub("--actions", make_actions(harrier.scratch))
        self.link = link(self.hub) if link else Distance(harrier, self.hub, 20)
        tables = f'{JOB_USERS}[metrics]\nlisten = "127.0.0.1:0"\n{tables}'
        prepare = f"mount --bind {FIXTURES} {harrier.scratch}/toolkit\n{prepare}"
        self.host = OwnHost(harrier, self.link, f"{settings}\n{tables}", runners, prepare)
        harrier.wait_for_states(*["idle"] * runners)

    def project(self, name="acme/app"):
        return Project(self, name)

    def metrics(self, name):
        """The values of one family, by their other labels' values in the order of those labels' names."""
        url = re.search(r"http://\S+/metrics", self.host.daemon.output())[0]
        wait_for(lambda: not any(runner["job"] for runner in self.harrier.runners()), "the job's end")
        text = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode()
        rows = re.findall(rf"^harrier_{name}{{(.*)}} (\S+)$", text, re.MULTILINE)
        return {" ".join(re.findall(r'(?<!pool)="([^"]*)"', labels)): float(value) for labels, value in rows}

    def counts(self, kind):
        values = self.metrics("warm_starts_total")
        return tuple(values[f"{kind} {result}"] for result in ("hit", "miss", "fault"))

    def copies(self, pattern):
        return sorted(self.harrier.state.glob(f"warm/p/{pattern}"))


class Project:
    def __init__(self, warm, name):
        self.warm, self.folder = warm, warm.harrier.scratch / "projects" / name
        self.folder.mkdir(parents=True)
        self.git("init", "-qb", "main")
        self.git("config", "remote.origin.url", f"https://github.invalid/{name}")
        (self.folder / ".git/info/exclude").write_text("*.yml\n")
        self.commit("README")

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self, name, size=100):
        """Of a file that does not compress. Returns the file's id."""
        (self.folder / name).write_bytes(os.urandom(size))
        self.git("add", "--all")
        self.git("commit", "-qm", name)
        return self.git("rev-parse", f"HEAD:{name}")

    def start(self, *steps, **job):
        harrier = self.warm.harrier
        harrier.files += 1
        steps = [{"run": step} if isinstance(step, str) else step for step in steps]
        job = {
            "runs-on": "x",
            "steps": [*steps, {"run": "find . -mindepth 1 -maxdepth 1 -exec rm -rf {} +", "if": "always()"}],
            **job,
        }
        (self.folder / f"{harrier.files}.yml").write_text(json.dumps({"on": "push", "jobs": {"build": job}}))
        return harrier.start("run", f"{harrier.files}.yml", *self.warm.hub.run_flags, cwd=self.folder)

    def run(self, *steps, **job):
        return OwnHost.finish(self.start(*steps, **job))


def damage(file, at=0.5):
    with file.open("r+b") as opened:
        opened.seek(int(file.stat().st_size * at))
        opened.write(b"damage" * 10)
