"""Two runners run one everyday workflow at once, twice, with GitHub's own actions. Both jobs take the same Compose
project, container name and ports, and in the second round each finds the cache that the other runner saved. It is not
collected by default, needs root, and takes about two minutes:

    HARRIER_STOCK_ACTIONS=FOLDER HARRIER_TOOL_CACHE=FOLDER HARRIER_WHEELS=FOLDER \\
      python3 -m pytest -s tests/e2e/peer_two_runners.py

The folders are those of peer_first_day.py, with cache@v4 among the actions. It also needs slirp4netns, and Compose in
either version: HARRIER_COMPOSE names the command, and the default is `docker-compose`. All of it runs in the network
of the test's own Docker engine, which has no route out.
"""

import os
import shutil
import textwrap

from host_rig import OwnHost, said
from outside_hosts import write
from peer_first_day import TOOLS, Day, given
from support import needs_root, wait_for

pytestmark = needs_root
COMPOSE = os.environ.get("HARRIER_COMPOSE", "docker-compose")
# A job says which side it is, so that an answer from the other job's server or container cannot pass for its own.
WORKFLOW = """
on:
  workflow_dispatch:
    inputs: {round: {}}
jobs:
  test:
    strategy:
      fail-fast: false
      matrix: {side: [left, right]}
    runs-on: x
    env:
      SIDE: ${{ matrix.side }}
      ROUND: ${{ inputs.round }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - id: other
        run: |
          echo "$RUNNER_NAME" > "$MEETING/runner-$ROUND-$SIDE"; ./meet begun
          echo "runner=$(cat "$MEETING"/runner-$ROUND-* | grep -vxF "$RUNNER_NAME")" >> "$GITHUB_OUTPUT"
      - id: cache
        uses: actions/cache@v4
        with:
          key: saved-by-${{ inputs.round == '1' && runner.name || steps.other.outputs.runner }}
          path: |
            ~/.cache/built
            ${{ github.workspace }}/.venv
      - if: steps.cache.outputs.cache-hit != 'true'
        run: |
          python -m venv .venv; .venv/bin/pip install -r requirements.txt
          mkdir -p ~/.cache/built; echo "$RUNNER_NAME" | tee ~/.cache/built/by > .venv/by
      - run: pip install editables && python -c 'import editables'
      - name: Start the Compose project
        run: mkdir for-web; echo "$SIDE" > for-web/side; $COMPOSE up -d
      - name: Start the server
        run: |
          mkdir site; echo "$SIDE" > site/side
          python -m http.server --directory site 29500 > server.log 2>&1 &
      - run: .venv/bin/pytest -q
      - name: Ask again while the other job has its own
        run: ./meet serving; .venv/bin/pytest -q; ./meet asked
      - name: Stop the project while the other job keeps its own
        run: |
          test "$(docker ps --format '{{.Names}}')" = shop-web
          test "$(docker exec shop-web cat /site/side)" = "$SIDE"
          test "$($COMPOSE exec -T web wget -qO- http://web/side)" = "$SIDE"
          if [ $SIDE = left ]; then $COMPOSE down; fi; ./meet stopped
          if [ $SIDE = right ]; then .venv/bin/pytest -q; $COMPOSE down; fi
      - run: |
          cat > "$MEETING/report-$ROUND-$SIDE" <<END
          runner=$RUNNER_NAME
          hit=${{ steps.cache.outputs.cache-hit }}
          built=$(cat ~/.cache/built/by .venv/by | xargs)
          paths=$HOME $GITHUB_WORKSPACE $RUNNER_TEMP $RUNNER_TOOL_CACHE $(command -v python)
          END
"""
PROJECT = {
    "requirements.txt": "pytest\nnumpy\n",
    "meet": """
        #!/bin/sh
        touch "$MEETING/$1-$ROUND-$SIDE"
        timeout 200 sh -c 'until [ -e "$0-left" -a -e "$0-right" ]; do sleep 0.1; done' "$MEETING/$1-$ROUND"
    """,
    ".env": "COMPOSE_PROJECT_NAME=shop\n",
    "docker-compose.yml": """
        services:
          web:
            image: ${IMAGE}
            container_name: shop-web
            command: sh -c "cp /side/side /site; exec httpd -f -h /site"
            stop_signal: SIGKILL
            ports: ["8080:80"]
            volumes: ["./for-web:/side:ro", "site:/site"]
        volumes:
          site:
    """,
    "test_servers.py": """
        import os
        import time
        import urllib.request

        import numpy
        import pytest


        def test_numpy_works():
            assert numpy.arange(4).sum() == 6


        @pytest.mark.parametrize("port", [29500, 8080])
        def test_the_server_is_this_jobs(port):
            for _ in range(100):
                try:
                    side = urllib.request.urlopen(f"http://localhost:{port}/side", timeout=10).read().decode()
                    break
                except OSError:
                    time.sleep(0.2)
            else:
                pytest.fail(f"nothing answers on port {port}")
            assert side.strip() == os.environ["SIDE"]
    """,
    ".github/workflows/ci.yml": WORKFLOW,
}


def test_two_runners_run_one_workflow_at_once_and_swap_their_caches(harrier, docker, scratch, meeting):
    actions, tools, wheels = (given(f"HARRIER_{name}") for name in ("STOCK_ACTIONS", "TOOL_CACHE", "WHEELS"))
    for release in "checkout@v4", "setup-python@v5", "cache@v4":
        name, tag = release.split("@")
        Day.commit(scratch / "actions/actions" / name, actions / release, tag)
    for name, text in PROJECT.items():
        write(scratch / "project" / name, textwrap.dedent(text).lstrip(), 0o755 if name == "meet" else 0o644)
    Day.commit(harrier.repository, scratch / "project", "v1")
    shutil.copytree(wheels, scratch / "wheels")
    variables = dict(MEETING=meeting, IMAGE=docker.busybox, PIP_NO_INDEX=1, PIP_FIND_LINKS=scratch / "wheels")
    harrier.environment.update({name: str(value) for name, value in variables.items()}, COMPOSE=COMPOSE)
    harrier.environment["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

    hub = harrier.start_hub("--actions", scratch / "actions")
    settings = f'[jobs]\nuser_per_runner = true\ntool_cache = "{TOOLS}"\n[isolation]\nprivate_network = true'
    OwnHost(
        harrier, hub, settings, prepare=f"mount -t tmpfs none /opt; mkdir {TOOLS}; mount --bind -o ro {tools} {TOOLS}"
    )
    wait_for(lambda: hub.online_runners() == 2, "both runners")

    def run_round(number):
        run = harrier.start("run", ".github/workflows/ci.yml", "--input", f"round={number}", *hub.run_flags)
        code = run.process.wait(600)
        print(run.output())
        assert code == 0 and "##[error]" not in run.output()
        assert run.output().count("##[warning]") == run.output().count("##[warning]Node.js 20 is deprecated")
        reports = [(meeting / f"report-{number}-{side}").read_text() for side in ("left", "right")]
        return run.output(), {said(report, "runner"): report for report in reports}

    output, first = run_round(1)
    assert len(first) == 2 and output.count("Cache saved with key") == 2
    for runner, report in first.items():
        assert said(report, "hit") != "true" and said(report, "built") == f"{runner} {runner}"

    output, second = run_round(2)
    assert len(second) == 2 and output.count("Cache restored from key") == 2
    for runner, report in second.items():
        (other,) = set(first) - {runner}
        assert said(report, "hit") == "true" and said(report, "built") == f"{other} {other}"
    assert len({said(report, "paths") for report in (*first.values(), *second.values())}) == 1
    assert docker.containers() == docker.networks() == docker.volumes() == []
