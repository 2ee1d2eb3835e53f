"""A daemon with one pool, and what the operator asks of it."""

import json
import subprocess

from support import wait_for

# In a job's name, it must stay text in a page, a terminal, SQL and CSV.
HOSTILE = """=1+1 <img src=x onerror="document.title='owned'"> \x1b]0;owned\x07 '); DROP TABLE jobs; --"""


class Team:
    def __init__(self, harrier, hub, settings="", gpus=None, runners=1, env=None, proxy=None):
        """`settings` is TOML that goes on in the pool."""
        self.harrier, self.hub, self.env = harrier, hub, env
        pool = f'[[pool]]\nname = "p"\nlabels = ["x"]\nrunners = {runners}\n{settings}'
        through_proxy = proxy.config(hub.folder / "token") if proxy else ""
        self.config = (gpus or harrier).config(through_proxy + pool, None if proxy else hub)
        self.serve()
        # Those of further pools too: they register in any order, and the hub fails a job that no runner can match.
        expected = runners + settings.count("[[pool]]")
        wait_for(lambda: len(hub.runners()) >= expected or "on_demand" in settings, "the runners")

    def serve(self):
        self.daemon = self.harrier.start("serve", "--config", self.config, env=self.env)
        wait_for(lambda: self.harrier.status()["daemon"], "the daemon")

    def start(self, script="true", repository="acme/kernels", event="push", payload=None, **job):
        folder = self.harrier.scratch / "projects" / repository
        if not folder.exists():
            subprocess.run(["git", "init", "-qb", "main", folder], check=True)
            subprocess.run(
                ["git", "config", "remote.origin.url", f"https://github.invalid/{repository}"], cwd=folder, check=True
            )
        self.harrier.files += 1
        name = f"job-{self.harrier.files}"
        jobs = {"build": {"runs-on": "x", "steps": [{"run": script}], **job}}
        (folder / f"{name}.yml").write_text(json.dumps({"name": "CI", "on": event, "jobs": jobs}))
        flags = ["--event", event, *self.hub.run_flags]
        if payload:
            flags += ["--event-path", self.harrier.write(f"{name}.json", json.dumps(payload), self.harrier.scratch)]
        return self.harrier.start("run", f"{name}.yml", *flags, cwd=folder)

    def run(self, script="true", expect=0, **job):
        run = self.start(script, **job)
        assert run.wait() == expect, run.output()
        return run.output()

    def start_waiting(self, first="true", **job):
        """A job that has run `first`, and now waits for ever."""
        run = self.start(f"{first}; echo begun-$((6 * 7)); sleep 600", **job)
        run.wait_for_output("begun-42")
        return run

    def runner_with_job(self):
        return next(runner for runner in self.harrier.runners() if runner["job"])

    def history(self, *flags):
        return json.loads(self.harrier.call("jobs", "--json", *flags, env=self.env).stdout)

    def jobs(self, *flags):
        return self.history(*flags)["jobs"]

    def usage(self, *flags):
        return {
            row["name"]: row
            for row in json.loads(self.harrier.call("usage", "--json", *flags, env=self.env).stdout)["usage"]
        }

    def wait_until_stored(self):
        folder = self.harrier.state / "history"
        wait_for(lambda: (folder / "history.sqlite").exists() and not list(folder.glob("open/*")), "the database")

    def shell(self, command, expect=0):
        return self.harrier.call("shell", self.runner_with_job()["name"], "-c", command, expect=expect).stdout


def keep_busy(gpus, percent, memory=0):
    """A script that tells the fake driver so, of the job's GPUs."""
    for file in gpus.nvml.glob("*/busy"):
        file.with_name("used").touch()
        for each in file, file.with_name("used"):
            each.chmod(0o666)
    folder = f"{gpus.nvml}/${{gpu#gpu}}"
    write = f"printf %3d {percent} 1<> {folder}/busy; printf %12d {memory} 1<> {folder}/used"
    return f"for gpu in ${{HARRIER_DEVICES//,/ }}; do {write}; done"
