"""Services, Docker actions, images, and what containers leave behind."""

import base64
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import docker_images
import support
from docker_rig import PASSWORD, PRIVATE_REGISTRY, REGISTRY, USERNAME
from support import assert_in_order, once, wait_for


@pytest.fixture(params=["docker", pytest.param("podman", marks=once)])
def engine(request):
    return request.getfixturevalue(request.param)


def run_job(harrier, *flags, steps=({"run": "echo ran-$((6 * 7))"},), expect=0, env=None, **job):
    workflow = harrier.workflow(
        json.dumps({"on": "push", "jobs": {"test": {"runs-on": "self-hosted", "steps": steps, **job}}})
    )
    return harrier.call("run", workflow, *flags, expect=expect, env=env).stdout


def web_service(image, check="wget -qO- http://127.0.0.1:8080/page"):
    return {
        "image": image,
        "entrypoint": "sh",
        "ports": ["127.0.0.1::8080"],
        "command": '-c "echo said-$((6 * 7)) | tee /tmp/page; exec httpd -f -p 8080 -h /tmp"',
        "options": f'--health-cmd "{check}" --health-interval 1s --health-retries 2',
    }


def test_a_service_is_reached_by_name_and_an_unhealthy_one_shows_its_log(harrier, engine):
    steps = [{"run": "echo got $(wget -qO- http://web:8080/page) on port ${{ job.services.web.ports[8080] != '' }}"}]
    output = run_job(harrier, container=engine.busybox, services={"web": web_service(engine.busybox)}, steps=steps)
    assert_in_order(
        output, "web service is healthy", "got said-42 on port true", "Print service container logs", "said-42"
    )
    output = run_job(harrier, services={"web": web_service(engine.busybox, "false")}, expect=1)
    assert_in_order(output, "Service container web failed", "said-42", "One or more containers failed to start")
    assert "ran-42" not in output and (engine.containers(), engine.networks()) == ([], [])


def test_a_dockerfile_action_has_pre_and_post_and_is_built_once(harrier, engine):
    actions = harrier.scratch / "actions"
    harrier.write("acme/box/Dockerfile", f"FROM {engine.busybox}\nCOPY . /box/\n", actions)
    harrier.write("acme/box/.dockerignore", "*.secret\n", actions)
    harrier.write("acme/box/key.secret", "", actions)
    for stage in "pre", "main", "post":
        script = (
            f'#!/bin/sh\necho "{stage} [$1] $STATE_n $MODE $(ls /box/*.secret 2>/dev/null)."; '
            f"echo n={stage} >> $GITHUB_STATE\n"
        )
        harrier.write(f"acme/box/{stage}", script, actions).chmod(0o755)
    harrier.write(
        "acme/box/action.yml",
        """
        inputs: {text: {default: a b}}
        runs:
          {using: docker, image: Dockerfile, args: ['${{ inputs.text }}'], env: {MODE: fast},
           pre-entrypoint: /box/pre, entrypoint: /box/main, post-entrypoint: /box/post}""",
        actions,
    )
    output = run_job(harrier, "--actions", actions, steps=[{"uses": "acme/box@v1"}])
    assert_in_order(
        output, "Build container for action use", "pre [a b]  fast .", "main [a b] pre fast .", "post [a b] main fast ."
    )
    assert output.count("Build container for action use") == 1 and engine.containers() == []


def test_a_downloaded_actions_build_follows_links_and_is_tried_again(harrier, docker):
    actions = harrier.scratch / "actions"
    harrier.write("acme/box/shared.sh", "echo ran-$((6 * 7))", actions)
    dockerfile = f'FROM {docker.busybox}\nCOPY run.sh /\nENTRYPOINT ["sh", "/run.sh"]\n'
    harrier.write("acme/box/good/Dockerfile", dockerfile, actions)
    harrier.write("acme/box/bad/Dockerfile", f"FROM {docker.busybox}\nRUN false\n", actions)
    (actions / "acme/box/good/run.sh").symlink_to("../shared.sh")
    assert "ran-42" in run_job(harrier, "--actions", actions, steps=[{"uses": "acme/box/good@v1"}])
    output = run_job(harrier, "--actions", actions, steps=[{"uses": "acme/box/bad@v1"}], expect=1)
    assert output.count("The build starts again") == 2


def test_a_local_action_runs_the_image_that_its_job_built(harrier, docker):
    image = docker.push("published", [docker_images.busybox_layer()])
    build = f"""
        printf 'FROM {docker.busybox}\\nRUN expr 6 "*" 7 > /made' | docker build -t {image} -
        echo 'runs: {{using: docker, image: "docker://{image}", args: [sed, s/^/ran-/, /made]}}' > action.yml"""
    assert "ran-42" in run_job(harrier, steps=[{"run": build}, {"uses": "./"}])


def test_a_steps_login_serves_the_runners_own_pull(harrier, docker, hub):
    image = docker.push("secret", [docker_images.busybox_layer()]).replace(REGISTRY, PRIVATE_REGISTRY)
    log_in = f"""
        echo {PASSWORD} | docker login --username {USERNAME} --password-stdin {PRIVATE_REGISTRY}
        echo 'runs: {{using: docker, image: "docker://{image}", args: [expr, 4000, +, 242]}}' > action.yml"""
    harrier.register(hub)
    harrier.start("serve", env={"DOCKER_CONFIG": ""})
    assert "4242" in run_job(harrier, *hub.run_flags, steps=[{"run": log_in}, {"uses": "./"}])


def test_a_dockerfile_that_needs_buildkit_is_built_with_a_steps_login(harrier, docker, hub):
    layers = [docker_images.busybox_layer(), docker_images.layer({"base": b"4000"})]
    image = docker.push("secret-base", layers).replace(REGISTRY, PRIVATE_REGISTRY)
    prepare = f"""
        echo {PASSWORD} | docker login --username {USERNAME} --password-stdin {PRIVATE_REGISTRY}
        printf 'FROM {image}\\nRUN --mount=type=tmpfs,target=/t expr $(cat /base) + 242 > /made' > Dockerfile
        echo 'runs: {{using: docker, image: Dockerfile, args: [sed, s/^/made-/, /made]}}' > action.yml"""
    harrier.register(hub)
    # The distribution's client has BuildKit built in.
    harrier.start("serve", env={"DOCKER_CONFIG": "", "PATH": "/usr/bin:/bin"})
    assert "made-4242" in run_job(harrier, *hub.run_flags, steps=[{"run": prepare}, {"uses": "./"}])
    # A base that the job has built is not replaced by the registry's.
    rebuild = {"run": f"printf 'FROM {docker.busybox}\\nRUN echo 5000 > /base' | docker build -t {image} -"}
    assert "made-5242" in run_job(harrier, *hub.run_flags, steps=[rebuild, {"run": prepare}, {"uses": "./"}])


def test_without_the_helper_a_steps_own_process_is_signalled_before_its_children(harrier, docker):
    # The runner's script is traced. /proc lists a child with a pid of three digits ahead of the step.
    script = """
        mkdir -p /usr/local/bin; printf '#!/bin/sh\\nexec /bin/sh -x "$@" 2>>/trace' > /usr/local/bin/sh
        chmod +x /usr/local/bin/sh; echo $$ > /own
        until [ "${!:-0}" -ge 100 ]; do true & done
        sleep 600 & echo begun-$((6 * 7)); exec sleep 600"""
    check = 'echo "first: $(grep -c "^+ kill -s INT $(cat /own) [0-9]" /trace)"'
    steps = [{"run": script}, {"if": "always()", "run": check}]
    workflow = harrier.job_workflow("", container=docker.busybox, steps=steps)
    run = harrier.start("run", workflow, "--config", harrier.config("[docker]\nstep_helper = false"))
    run.wait_for_output("begun-42")
    assert run.stop(signal.SIGINT) == 1 and "first: 1" in run.output()


def test_a_workflow_can_mount_a_node_of_its_own(harrier, docker):
    actions = harrier.scratch / "actions"
    harrier.write("acme/js/action.yml", "runs: {using: node24, main: main.js}", actions)
    harrier.write("acme/js/main.js", "", actions)
    script = '#!/bin/sh\n[ $1 = --version ] && echo v24.1.0 || echo "own node ran"'
    harrier.write("own/bin/node", script, harrier.scratch).chmod(0o755)
    container = {"image": docker.debian, "volumes": [f"{harrier.scratch}/own:/__e/node24:ro"]}
    assert "own node ran" in run_job(harrier, "--actions", actions, container=container, steps=[{"uses": "acme/js@v1"}])


def test_a_cancelled_docker_action_is_removed(harrier, docker):
    step = {
        "uses": f"docker://{docker.busybox}",
        "with": {"args": "sh -c \"trap 'exit 1' INT; echo begun-$((6 * 7)); sleep 600 & wait\""},
    }
    run = harrier.start(
        "run", harrier.workflow(json.dumps({"on": "push", "jobs": {"a": {"runs-on": "x", "steps": [step]}}}))
    )
    run.wait_for_output("begun-42")
    assert run.stop(signal.SIGINT) == 1 and docker.containers() == []


def test_options_reach_the_engine(harrier, docker):
    harrier.write("flags.env", "\ufeffFROM_FILE=yes\r\n", harrier.scratch)
    options = (
        f"--shm-size 96m --ipc private --ulimit nofile=512:1024 --user 1000:1000 --cap-add SYS_PTRACE --group-add 44 "
        f"--env-file {harrier.scratch}/flags.env --device /dev/full:/dev/card --cpus=1.5"
    )
    steps = [
        {"run": 'touch made; echo "$(id -G) $(ulimit -n) $FROM_FILE $KEY $(ls /dev/card)"; echo n=1 >> $GITHUB_OUTPUT'}
    ]
    output = run_job(
        harrier,
        "--secret",
        "KEY=sk-81723",
        container={"image": docker.busybox, "options": options, "env": {"KEY": "${{ secrets.KEY }}"}},
        steps=steps,
    )
    assert "1000 44 512 yes *** /dev/card" in output


@pytest.mark.parametrize(
    "container, config, complaint",
    [
        ({"options": "--shm-sise 1g"}, "", "Unknown container option --shm-sise; the nearest known one is --shm-size"),
        ({"options": "--shm-size lots"}, "", "--shm-size cannot be 'lots'"),
        ({"options": "--privileged"}, "allow_privileged = false", "This runner forbids --privileged"),
        ({"volumes": ["/etc:/host"]}, "allow_host_mounts = false", "forbids mounting /etc"),
        ({"image": f"{REGISTRY}/absent:1"}, "", "Check the image's name and tag"),
        ({"image": f"{REGISTRY}/absent:1"}, 'pull = "never"', "the pull policy is 'never'"),
        ({"image": "Not An Image"}, "", "is no image name"),
        ({}, 'host = "unix:///nowhere/docker.sock"', "No Docker engine listens on /nowhere/docker.sock"),
        ({}, "enabled = false", "has turned off"),
    ],
)
def test_what_cannot_work_fails_the_job_with_the_cause(harrier, docker, container, config, complaint):
    output = run_job(
        harrier,
        "--config",
        harrier.config(f"[docker]\n{config}"),
        container={"image": docker.busybox, **container},
        expect=1,
    )
    assert complaint in output and "ran-42" not in output and (docker.containers(), docker.networks()) == ([], [])


def test_an_image_of_another_architecture_is_named(harrier, docker):
    program = bytearray(open("/bin/busybox", "rb").read())
    program[18] = 22
    image = docker.push("s390x", [docker_images.layer({"bin/tail": bytes(program)})], architecture="s390x")
    assert f"is built for s390x, and this machine is {docker_images.ARCHITECTURE}" in run_job(
        harrier, container=image, expect=1
    )


def test_a_node_that_does_not_fit_the_image_is_explained(harrier, docker, monkeypatch):
    actions = harrier.scratch / "actions"
    harrier.write("acme/js/action.yml", "runs: {using: node24, main: main.js}", actions)
    harrier.write("acme/js/main.js", "", actions)
    # A host whose one Node is a version manager's script.
    monkeypatch.setattr(support, "BINARY", Path(shutil.copy(support.BINARY, harrier.scratch)))
    harrier.write("bin/node", "#!/bin/bash\necho v24.1.0", harrier.scratch).chmod(0o755)
    harrier.write(".path", f"{harrier.scratch}/bin", harrier.state)
    musl = docker.push("musl", [docker_images.busybox_layer(), docker_images.musl_layer()])
    output = run_job(harrier, "--actions", actions, container=musl, steps=[{"uses": "acme/js@v1"}], expect=1)
    assert_in_order(output, "none of the runner's can run", ", musl)", "for this host only: ", "docker.node")
    fitting = harrier.write(
        "musl/bin/node", '#!/bin/sh\n[ $1 = --version ] && echo v24.1.0 || echo "ran ${1##*/}"', harrier.scratch
    )
    fitting.chmod(0o755)
    config = harrier.config(f'[docker]\nnode = ["{fitting}"]')
    assert "ran main.js" in run_job(
        harrier, "--actions", actions, "--config", config, container=musl, steps=[{"uses": "acme/js@v1"}]
    )


def test_logins_come_from_the_workflow_from_dockers_config_and_from_helpers(harrier, docker):
    image = docker.busybox.replace(REGISTRY, PRIVATE_REGISTRY)
    assert "give `credentials:`" in run_job(harrier, container=image, expect=1)
    outputs = [
        run_job(harrier, container={"image": image, "credentials": {"username": USERNAME, "password": PASSWORD}})
    ]
    # What a login has fetched is not for a job that has none.
    run_job(harrier, container=image, expect=1)
    login = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
    harrier.write(
        "docker-config/config.json", json.dumps({"auths": {PRIVATE_REGISTRY: {"auth": login}}}), harrier.scratch
    )
    outputs.append(run_job(harrier, container=image))
    harrier.write(
        "docker-config/config.json", json.dumps({"credHelpers": {PRIVATE_REGISTRY: "cloud"}}), harrier.scratch
    )
    answer = json.dumps({"Username": USERNAME, "Secret": PASSWORD})
    harrier.write(
        "bin/docker-credential-cloud", f"#!/bin/sh\ngrep -q {PRIVATE_REGISTRY} && echo '{answer}'", harrier.scratch
    ).chmod(0o755)
    outputs.append(run_job(harrier, container=image, env={"PATH": f"{harrier.scratch}/bin:{os.environ['PATH']}"}))
    assert all("ran-42" in output and PASSWORD not in output for output in outputs)


def test_a_pull_that_stalls_starts_again(harrier, docker):
    image = docker.push(
        "stalling", [docker_images.busybox_layer(), docker_images.layer({"unique": os.urandom(100_000)})]
    )
    with docker.registry_that_stalls_once() as address:
        output = run_job(
            harrier,
            "--config",
            harrier.config('[docker]\npull_stall = "2s"'),
            container=image.replace(REGISTRY, address),
        )
    assert_in_order(output, "starts again: it made no progress for 2", "Pull complete", "ran-42")


def test_a_default_image_and_rewrites(harrier, docker):
    config = harrier.config(
        f'[docker]\ndefault_image = "base/busybox"\nrewrite = {{ "base/*" = "{REGISTRY}/*" }}\nmtu = 1400'
    )
    docker.busybox
    assert "mtu 1400" in run_job(
        harrier, "--config", config, steps=[{"run": "echo mtu $(cat /sys/class/net/eth0/mtu)"}]
    )
    steps = [
        {"run": "docker run --rm far/away:7 echo own-$((6 * 7))"},
        {"uses": "docker://far/away:7", "with": {"args": "expr 40 + 2"}},
    ]
    assert_in_order(run_job(harrier, "--image", f"far/away:7={docker.busybox}", steps=steps), "own-42", "\n42\n")


def test_a_job_network_has_the_mtu_of_the_default_route(harrier, docker):
    subprocess.run(
        "ip link add uplink mtu 1460 up type bridge && ip route add default dev uplink", shell=True, check=True
    )
    try:
        assert "mtu 1460" in run_job(
            harrier, container=docker.busybox, steps=[{"run": "echo mtu $(cat /sys/class/net/eth0/mtu)"}]
        )
    finally:
        subprocess.run(["ip", "link", "del", "uplink"], check=True)


def test_a_job_container_reaches_the_hub(harrier, docker):
    harrier.write("README", "checked-out-42")
    steps = [
        {
            "run": 'git -c http.extraheader="Authorization: Basic $(printf x:$TOKEN | base64 -w0)" '
            "clone -q $GITHUB_SERVER_URL/$GITHUB_REPOSITORY copy; cat copy/README",
            "env": {"TOKEN": "${{ github.token }}"},
        }
    ]
    assert "checked-out-42" in run_job(harrier, container=docker.debian, steps=steps, name="uses git")


def test_a_pool_that_requires_docker_waits_for_the_engine(harrier, docker, hub, scratch):
    harrier.start(
        "serve",
        "--config",
        harrier.config(
            f"""
        [[pool]]
        name = "boxes"
        docker = {{ required = true, host = "unix://{scratch}/engine.sock" }}
        [[pool]]
        name = "plain"
    """,
            hub,
        ),
    )
    assert "No Docker engine listens" in harrier.wait_for_states("withdrawn", "idle")[0]["reason"]
    (scratch / "engine.sock").symlink_to(docker.socket)
    harrier.wait_for_states("idle", "idle")
    (scratch / "engine.sock").unlink()
    harrier.wait_for_states("withdrawn", "idle")


@pytest.mark.parametrize("with_daemon", [False, True])
def test_a_crash_leaves_no_container_and_no_file_in_the_way(harrier, docker, hub, with_daemon):
    harrier.register(hub)
    daemon = harrier.start("serve")
    run = harrier.submit(
        hub, "mkdir -m 700 roots; touch roots/file; echo begun-$((6 * 7)); sleep 600", container=docker.busybox
    )
    run.wait_for_output("begun-42")
    worker = harrier.runners()[0]["job"]["worker_pid"]
    if with_daemon:
        daemon.stop(signal.SIGKILL)
    os.kill(worker, signal.SIGKILL)
    if with_daemon:
        assert len(docker.containers()) == 1
        harrier.start("serve")
    assert run.wait() == 1
    wait_for(lambda: (docker.containers(), docker.networks()) == ([], []), "the sweep")
    assert harrier.submit(hub, "rm -r roots").wait() == 0


def test_a_runner_that_is_not_root_gets_its_files_back_too(harrier, docker):
    steps = (
        f'- run: docker run --rm -v "$PWD:/w" -v "$RUNNER_TEMP:/t" {docker.busybox} sh -c "mkdir -m 700 /w/a /t/a; '
        'touch /w/a/f /t/a/f"'
    )
    with docker.open_to_all():
        harrier.run_steps_as_nobody(steps)
    assert [path.owner() for path in harrier.scratch.glob("nobody/**/a/f")] == ["nobody"]
    assert "may not use the Docker engine" in harrier.run_steps_as_nobody(
        f"- uses: docker://{docker.busybox}", expect=1
    )


def test_the_stock_client_works_through_the_proxy_and_leaves_nothing(harrier, docker):
    output = harrier.run_steps(
        f"""
        - run: |
            head -c 3000000 /dev/zero | docker run --rm -i {docker.busybox} wc -c
            docker network create mine; docker volume create mine
            docker run -d --name box --network mine -v mine:/v {docker.busybox} sleep 600
            echo '6 * 7' | docker exec -i box bc
            head -c 3000000 /dev/urandom > big
            printf 'FROM {docker.busybox}\\nCOPY big /\\nRUN echo built-$((6 * 7)) > /note' > Dockerfile
            docker build -q -t built .; docker run --rm built cat /note
            echo private-$((6 * 7)) > /tmp/note; docker run --rm -v /tmp/note:/note {docker.busybox} cat /note
            docker run --rm {docker.busybox} sh -c 'exit 9' || echo "code $?"
        - run: |
            printf 'version: "3"\\nservices:\\n  a: {{image: "{docker.busybox}", command: sleep 600}}' \\
              > docker-compose.yml
            docker-compose up -d; docker-compose exec -T a expr 40 + 3
    """
    )
    assert_in_order(output, "3000000\n", "\n42\n", "built-42", "private-42", "code 9", "\n43\n", "were left behind")
    assert (docker.containers(), docker.networks(), docker.volumes()) == ([], [], [])


def test_the_policy_holds_for_a_steps_own_containers(harrier, docker):
    config = harrier.config("[docker]\nallow_privileged = false\nallow_host_mounts = false")
    output = harrier.run_steps(
        f"""
        - run: |
            docker run --rm -v "$PWD:/w" {docker.busybox} echo own-$((6 * 7))
            docker run --privileged {docker.busybox} || docker run -v /etc:/e {docker.busybox} || true
    """,
        "--config",
        config,
    )
    assert_in_order(output, "own-42", "forbids --privileged", "forbids mounting /etc")


def test_container_hooks_stand_in_for_the_engine(harrier, scratch):
    hook = harrier.write(
        "hook.js",
        f"""
        const fs = require('fs'), call = JSON.parse(fs.readFileSync(0))
        fs.appendFileSync('{scratch}/calls', JSON.stringify(call) + '\\n')
        if (call.command == 'prepare_job') fs.writeFileSync(call.responseFile, JSON.stringify({{
          state: {{pod: 'p1'}}, isAlpine: false,
          context: {{container: {{id: 'c1'}}, services: [{{id: 's1', ports: {{80: '8080'}}}}]}}}}))
        if (call.command == 'run_script_step') console.log('::warning::from-' + call.args.environmentVariables.PORT)
        process.exitCode = call.command == 'run_container_step' ? 3 : 0
    """,
        scratch,
    )
    output = run_job(
        harrier,
        expect=1,
        env={"ACTIONS_RUNNER_CONTAINER_HOOKS": str(hook)},
        container={"image": "base:1", "options": "--cpus 1", "volumes": ["data:/data:ro"]},
        services={"web": {"image": "web:2", "ports": ["80"]}},
        steps=[
            {"run": "true", "env": {"PORT": "${{ job.services.web.ports[80] }}-${{ job.container.id }}"}},
            {"uses": "docker://tool:3", "with": {"args": '-c "a b"'}},
        ],
    )
    prepare, script, action, cleanup = map(json.loads, (scratch / "calls").read_text().splitlines())
    assert "##[warning]from-8080-c1" in output
    assert (
        prepare["args"]["container"].items()
        >= {"image": "base:1", "createOptions": "--cpus 1", "entryPoint": None}.items()
    )
    assert prepare["args"]["container"]["userMountVolumes"] == [
        {
            "userProvidedValue": "data:/data:ro",
            "sourceVolumePath": "data",
            "targetVolumePath": "/data",
            "readOnly": True,
        }
    ]
    assert prepare["args"]["services"][0]["portMappings"] == ["80"]
    assert (script["args"]["entryPoint"], script["args"]["workingDirectory"][:5], script["state"]) == (
        "sh",
        "/__w/",
        {"pod": "p1"},
    )
    assert (action["args"]["image"], action["args"]["entryPointArgs"]) == ("tool:3", ["-c", '"a', 'b"'])
    assert (cleanup["command"], cleanup["args"]) == ("cleanup_job", {})
