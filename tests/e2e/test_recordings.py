"""Jobs that github.com sent must end as they did on the official runner.

Each runs in a network with no route out. Small scripts stand in for GitHub's actions, unless HARRIER_STOCK_ACTIONS
names a folder of the real ones, as in checkout@v4/action.yml.
"""

import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import docker_images
from docker_rig import REGISTRY
from fake_clock import FakeClock
from recording_server import RecordingServer
from support import once, shared, wait_for

# A scenario with several jobs has a recording of each.
ON_THE_HOST = """
    02-trivial-job 04-request-ack 05-multi-job 06-multi-step 07-step-failure 08-job-outputs-needs 09-matrix-fan-out
    101-dynamic-matrix-dataflow 102-mask-and-secret-propagation 103-composite-nested-post
    105-concurrency-cancellation-group 107-continue-on-error-status-funcs 108-workflow-dispatch-inputs
    109-log-streaming-backpressure 11-cache-roundtrip 110-environment-deployment-url 111-github-state-post-execution
    113-artifact-v4-multi-pattern 115-cache-v2-restore-fallback 13-composite-action 14-annotations 163-reusable-caller
""".split()
IN_CONTAINERS = """
    16-container-job 17-service-container 30-container-job-basic 33-container-env-options 35-container-lifecycle
""".split()
WITH_A_TEST_OF_THEIR_OWN = """
    03-cancellation 10-uses-checkout 104-job-defaults-env-cascade 112-service-container-health-ports
    114-step-timeout-graceful-kill 15-oidc-id-token 32-services-no-container 36-docker-action
""".split()

# For each action: whether it has a post, and its script.
ACTIONS = {
    "checkout": (True, "fs.cpSync(`${__dirname}/files`, '.', {recursive: true})"),
    "cache": (True, "fs.statSync(env.INPUT_PATH); assert.match(env.INPUT_KEY, /^mitm-\\d+$/)"),
    "upload-artifact": (False, "assert.equal(env.INPUT_PATH, 'dist/**\\n!dist/**/*.map\\n'); fs.statSync('dist/js')"),
    "download-artifact": (False, "fs.cpSync(__filename, `${env.INPUT_PATH}/js/app.js`)"),
}
# The recordings do not have the repository's own actions.
LOCAL_ACTIONS = {
    "greet": "inputs: {who: {}}\nruns: {using: composite, steps: [{shell: sh, run: 'test ${{ inputs.who }} = world'}]}",
    "nested-setup": "runs: {using: composite, steps: [{uses: ./.github/actions/greet, with: {who: world}}]}",
}
# Every image is busybox with these programs. The recordings do not say why nginx stayed unhealthy, or why pip failed.
PROGRAMS_IN_IMAGES = {
    "node": "echo v20",
    "npm": "echo 10",
    "python3": "echo Python 3.12",
    "pip": "exit 1",
    "curl": "exit 7",
    "pg_isready": "wget -qO- http://127.0.0.1:5432/passwd",
    "redis-cli": "echo PONG",
}
CA_VARIABLES = "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"
IMAGES = "alpine busybox nginx node postgres python redis ubuntu".split()
PROGRAMS_ON_THE_HOST = {"sleep": "true", "sudo": "exit 1", "psql": "curl -sf http://$2:5432/passwd"}


@functools.cache
def all_recordings():
    return [json.loads(line) for line in shared("recordings/jobs.jsonl").read_text().splitlines()]


def recordings(scenario):
    return [each for each in all_recordings() if each["scenario"] == scenario]


def outline(completion):
    """All but ids, times, and the lines of the log that annotations point to."""

    def annotations(owner):
        return [(each["level"], each.get("title"), each["message"]) for each in owner["annotations"]]

    keys = "number", "name", "conclusion", "type", "action_name", "ref"
    return {
        **{key: completion.get(key) for key in ("conclusion", "outputs", "environmentUrl", "billingOwnerId")},
        "annotations": annotations(completion),
        "steps": [
            {**{key: step.get(key) for key in keys}, "annotations": annotations(step)}
            for step in sorted(completion["stepResults"], key=lambda step: step["number"])
        ],
    }


def assert_all_succeeded(ended, *steps):
    assert ended["conclusion"] == "succeeded"
    assert [(step["number"], step["name"], step["conclusion"], step["annotations"]) for step in ended["steps"]] == [
        (number, name, "succeeded", []) for number, name in steps
    ]


class Player:
    def __init__(self, harrier):
        self.harrier = harrier
        actions = harrier.scratch / "stock"
        self.write_repository()
        self.write_actions(actions)
        for name, script in PROGRAMS_ON_THE_HOST.items():
            self.stand_in(name, script)
        self.server = RecordingServer(harrier.scratch, actions, harrier.repository)
        harrier.environment.update(
            dict.fromkeys(CA_VARIABLES, str(self.server.ca_file)),
            PATH=f"{harrier.scratch}/bin:{os.environ['PATH']}",
        )
        rewrites = "".join(f'{name} = "{REGISTRY}/recorded:latest"\n' for name in IMAGES)
        # Another user may be unable to reach the build's Node 24.
        self.config = harrier.config(f'[jobs]\nuser = "root"\n[docker.rewrite]\n{rewrites}')

    def write_repository(self):
        for name, manifest in LOCAL_ACTIONS.items():
            self.harrier.write(f".github/actions/{name}/action.yml", manifest)
        for command in "init -qb main", "add -A", "-c user.name=Test -c user.email=test@example.invalid commit -qm A":
            subprocess.run(["git", "-C", self.harrier.repository, *command.split()], check=True)

    def write_actions(self, folder):
        folder.mkdir()
        for name, (has_post, script) in ACTIONS.items():
            if stock := os.environ.get("HARRIER_STOCK_ACTIONS"):
                shutil.copytree(max(Path(stock).glob(f"{name}@v4*")), folder / name)
                continue
            runs = {"using": "node20", "main": "main.js", **({"post": "main.js"} if has_post else {})}
            manifest = {"inputs": {"name": {}, "path": {}, "key": {}}, "runs": runs}
            self.harrier.write(f"{name}/action.yml", json.dumps(manifest), folder)
            head = "const fs = require('fs'), assert = require('assert'), env = process.env\n"
            self.harrier.write(f"{name}/main.js", head + script, folder)
        shutil.copytree(self.harrier.repository / ".github", folder / "checkout/files/.github")

    def stand_in(self, name, script):
        self.harrier.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", self.harrier.scratch).chmod(0o755)

    def play(self, recording, once_asleep=None, env=None):
        """The outline of the job's end. A step's `sleep` ends at once, unless there is something to do meanwhile."""
        if once_asleep:
            self.stand_in("sleep", 'echo "fell asleep"; exec /bin/sleep 600')
        # An engine keeps its own time, and nginx would have it wait for a minute.
        message = re.sub(r"--health-interval \d+s", "--health-interval 300ms", json.dumps(recording["message"]))
        daemon = self.harrier.start("serve", "--jitconfig", self.server.jit_config(), "--config", self.config, env=env)
        job = self.server.replay(json.loads(message))
        if once_asleep:
            wait_for(lambda: "fell asleep" in str(self.server.feed), "the step")
            once_asleep(job)
        assert daemon.wait() == 0
        print(*self.server.log_of(job)[-200:], sep="\n")
        return outline(self.server.results[job])

    def assert_same_end(self, recording, **options):
        assert self.play(recording, **options) == outline(recording["completion"])


@contextlib.contextmanager
def player_for(harrier):
    player = Player(harrier)
    with contextlib.closing(player.server):
        yield player
        harrier.stop_all()


@pytest.fixture
def host(private_network, harrier):
    with player_for(harrier) as player:
        yield player


@pytest.fixture(scope="module")
def image(docker_engine):
    programs = {f"usr/bin/{name}": f"#!/bin/sh\n{script}\n".encode() for name, script in PROGRAMS_IN_IMAGES.items()}
    layers = [docker_images.busybox_layer(), docker_images.layer(programs)]
    return docker_engine.push("recorded", layers, Cmd=["httpd", "-f", "-p", "5432", "-h", "/etc"])


@pytest.fixture
def containers(docker, image, harrier):
    with player_for(harrier) as player:
        yield player
    assert (docker.containers(), docker.networks()) == ([], [])


def test_no_recording_is_left_out():
    assert len(all_recordings()) == 40
    assert {each["scenario"] for each in all_recordings()} == {*ON_THE_HOST, *IN_CONTAINERS, *WITH_A_TEST_OF_THEIR_OWN}


@pytest.mark.parametrize("scenario", ON_THE_HOST)
def test_a_job_on_the_host(host, scenario):
    for recording in recordings(scenario):
        host.assert_same_end(recording)


@once
@pytest.mark.parametrize("scenario", IN_CONTAINERS)
def test_a_job_with_containers(containers, scenario):
    for recording in recordings(scenario):
        containers.assert_same_end(recording)


def test_a_cancelled_job(host):
    [recording] = recordings("03-cancellation")
    host.assert_same_end(
        recording, once_asleep=lambda job: host.server.send("JobCancellation", {"jobId": job, "timeout": "00:05:00"})
    )


def test_a_step_that_times_out(host, scratch):
    [recording] = recordings("114-step-timeout-graceful-kill")
    clock = FakeClock(scratch)
    host.assert_same_end(recording, once_asleep=lambda job: clock.advance(60), env=clock.environment("host"))


def test_a_step_that_asks_for_an_id_token(host):
    [recording] = recordings("15-oidc-id-token")
    host.assert_same_end(recording)
    [request] = [each for each in host.server.requests if "/idtoken/" in each.path]
    assert request.headers["authorization"] == f"Bearer {host.server.token}"
    assert request.query["audience"] == "api://aksh"


def test_a_checkout(host):
    [recording] = recordings("10-uses-checkout")
    expected = outline(recording["completion"])
    # The action complained of a broken repository that an earlier job had left in the workspace.
    assert "The repository will be recreated" in expected["steps"][1]["annotations"][-1][-1]
    expected["steps"][1]["annotations"] = []
    assert host.play(recording) == expected


def test_a_working_directory_that_macos_spells_otherwise(host):
    # The step tests that $PWD is /tmp. On macOS that is a link, so the shell found itself in /private/tmp and failed.
    [recording] = recordings("104-job-defaults-env-cascade")
    assert_all_succeeded(host.play(recording), (1, "Set up job"), (2, "Step level override"), (3, "Complete job"))


@once
def test_a_service_that_macos_refused(containers):
    # "Container operations are only supported on Linux runners". The steps are numbered as in 17-service-container.
    [recording] = recordings("112-service-container-health-ports")
    assert_all_succeeded(
        containers.play(recording),
        (1, "Set up job"),
        (2, "Initialize containers"),
        (3, recording["completion"]["stepResults"][2]["name"]),
        (6, "Stop containers"),
        (7, "Complete job"),
    )


@once
def test_a_service_that_stays_unhealthy(containers, image):
    [recording] = recordings("32-services-no-container")
    # An annotation names the image that ran.
    completion = json.loads(json.dumps(recording["completion"]).replace("nginx:1.27-alpine", image))
    assert containers.play(recording) == outline(completion)


@once
def test_docker_actions(containers, docker, image):
    on_the_host, in_a_container = recordings("36-docker-action")
    # A step builds from it, and no rewrite reaches into a Dockerfile.
    docker.api("POST", f"/images/{docker.pull(image)}/tag?repo=alpine&tag=3.20")
    # That step's build context is all of /tmp, where the tests' engine keeps its files.
    containers.assert_same_end(json.loads(json.dumps(on_the_host).replace("/tmp/", "./")))
    # The recording stopped before this job's end, so there is nothing to compare with.
    assert in_a_container["completion"] is None
    assert_all_succeeded(
        containers.play(in_a_container),
        (1, "Set up job"),
        (2, "Pull alpine:3.20"),
        (3, "Initialize containers"),
        (4, "Verify inside container"),
        (5, "Run docker:// action from container job"),
        (10, "Stop containers"),
        (11, "Complete job"),
    )
    assert "docker action from inside container job" in containers.server.log_of(in_a_container["message"]["jobId"])
