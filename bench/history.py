#!/usr/bin/python3
"""Times `harrier jobs` and `usage` with a million jobs, and weighs the history and the page in an idle daemon."""

import contextlib
import sqlite3
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from contender import megabytes
from rigs import support, team_rig

# A year of jobs of 200 repositories, each with one of eight GPUs for four minutes. One in ten has failed.
FILL = """
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 999000)
INSERT INTO jobs SELECT NULL, printf('%014x', n), hex(randomblob(18)), name, 'acme/r' || (n % 200), 'CI ' || (n % 3),
  ref, actor, link, server, 'p' || (n % 4), runner, began - 31500 * (999001 - n) - 240000, began - 31500 * (999001 - n),
  began - 31500 * (999001 - n), iif(n % 10, 'succeeded', 'failed'), faults, log, ',gpu' || (n % 8) || ','
  FROM counter, (SELECT * FROM jobs WHERE seq = 1);
INSERT INTO leases SELECT seq, 0, trim(devices, ','), printf('GPU-%036d', seq % 8), began, ended, 1e9, 50, 90, ''
  FROM jobs WHERE devices != ',';
"""
SUM = """
INSERT OR REPLACE INTO usage_days SELECT '{}', until / 86400000, {}, count(), 240000 * count(), 240000 * count(),
  240000 * count(), 120000 * count() FROM jobs GROUP BY 2, 3;
"""
NAMES = {
    "repository": "repository",
    "workflow": "repository || ': ' || workflow",
    "pool": "pool",
    "device": "trim(devices, ',')",
}
QUESTIONS = (
    "jobs",
    "jobs --json --device gpu3 --failed",
    "jobs --repository acme/none",
    "jobs --repository *none* --pool p1 --device gpu2",
    f"jobs --device GPU-{3:036d} --pool none",
    "logs 000000000007d0",
    "usage",
    "usage --by workflow --since 365d",
    "usage --by device --since 365d --csv",
)


def idle_memory(team: Any) -> float:
    time.sleep(5)
    return megabytes(team.daemon.pid, "smaps_rollup", "Pss")


def visit_page(address: str) -> None:
    base, token = address.split("?token=")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in "", "page/main.js", "api/now", "api/timeline?since=1d", "api/jobs", "api/usage":
        opener.open(urllib.request.Request(base + path, headers={"Authorization": f"Bearer {token}"})).read()


def measure(harrier: Any) -> None:
    team = team_rig.Team(harrier, harrier.start_hub(), runners=8)
    usual = team.config.read_text()
    team.run()
    team.wait_until_stored()
    with contextlib.closing(sqlite3.connect(file := harrier.state / "history/history.sqlite")) as database:
        database.executescript(FILL + "".join(SUM.format(*pair) for pair in NAMES.items()))
    print(f"The history takes {file.stat().st_size / 1e6:.0f} MB.\n\n| Question | Seconds |\n|---|---|")
    for question in QUESTIONS:
        began = time.monotonic()
        harrier.call(*question.split())
        print(f"| `{question}` | {time.monotonic() - began:.2f} |")

    print("\n| An idle daemon with 8 runners, after 20 jobs | PSS in MB |\n|---|---|")
    for name, settings in ("With neither", "[history]\njobs = 0"), ("With both", '[web]\nlisten = "127.0.0.1:0"'):
        team.daemon.stop()
        team.config.write_text(usual + settings)
        team.serve()
        for _ in range(20):
            team.run()
        print(f"| {name} | {idle_memory(team):.1f} |")
    for _ in range(5):
        visit_page(harrier.call("web").stdout.strip())
    print(f"| With both, after a visit to each view | {idle_memory(team):.1f} |")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="harrier-bench-") as folder:
        Path(folder).chmod(0o755)
        harrier = support.Harrier(Path(folder))
        try:
            measure(harrier)
        finally:
            for process in reversed(harrier.started):
                process.stop()


if __name__ == "__main__":
    main()
