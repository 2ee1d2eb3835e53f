"""Harrier against Runner.Server, an independent server of the legacy protocol. It is not collected by default:

    HARRIER_RUNNER_SERVER=FOLDER python3 -m pytest tests/e2e/peer_runner_server.py

FOLDER holds a build of Runner.Server from ChristopherHX/runner.server.
"""

import json
import os
import subprocess
import urllib.request
from pathlib import Path

import pytest

from support import PATIENCE, Background

URL = "http://127.0.0.1:5000"
WORKFLOW = """
    on: push
    jobs:
      build:
        runs-on: peer
        outputs: {score: "${{ steps.bench.outputs.score }}"}
        steps:
          - id: bench
            run: echo "score=$((6 * 7))" >> "$GITHUB_OUTPUT"; echo "::warning::look"; echo "key is ${{ secrets.KEY }}"
          - run: seq -f 'line %.0f of a log that is long enough for several blocks' 60000
      report:
        needs: build
        runs-on: peer
        steps: [run: 'echo "score was ${{ needs.build.outputs.score }}"']
"""


def read(path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{URL}/_apis/v1/{path}") as reply:
        return reply.read().decode("utf-8-sig")


def test_it_runs_a_workflow_with_logs_and_outputs(private_network, harrier, scratch):
    if not os.environ.get("HARRIER_RUNNER_SERVER"):
        pytest.skip("HARRIER_RUNNER_SERVER must name the folder of a built Runner.Server")
    program = Path(os.environ["HARRIER_RUNNER_SERVER"]) / "Runner.Server"
    server = Background([program, "--urls", URL], scratch / "server.log", cwd=scratch, env=harrier.environment)
    harrier.started.append(server)
    server.wait_for_output("Now listening")
    harrier.call("register", "--url", f"{URL}/acme/app", "--token", "any", "--labels", "peer")
    harrier.start("serve")
    harrier.wait_for_states("idle")

    event = harrier.write("event.json", json.dumps({"ref": "refs/heads/main", "repository": {"full_name": "acme/app"}}))
    form = ["-F", f"event=@{event}", "-F", f"workflow=@{harrier.repository / harrier.workflow(WORKFLOW)}"]
    schedule = f"{URL}/_apis/v1/Message/schedule2?secrets=KEY=mk-4f9a2c71&localcheckout=false"
    live = subprocess.check_output(["curl", "-sS", "--noproxy", "*", *form, schedule], text=True, timeout=PATIENCE)
    assert "score was 42" in live

    jobs = {job["name"]: job for job in json.loads(read("Message?repo=acme/app"))}
    assert {name: job["result"].lower() for name, job in jobs.items()} == {"build": "succeeded", "report": "succeeded"}
    records = json.loads(read(f"Timeline/{jobs['build']['timeLineId']}"))
    logs = [read(f"Logfiles/{record['log']['id']}") for record in records if record["type"] == "Task"]
    assert "key is ***" in logs[1] and logs[2].count("long enough for several blocks\n") == 60000
    assert [issue["message"] for record in records for issue in record.get("issues") or []] == ["look"]
