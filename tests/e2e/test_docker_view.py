"""Each job has its own view of the Docker engine: its containers, their names, its ports and its paths."""

from host_rig import OwnHost, said
from support import assert_in_order, needs_root, once

pytestmark = needs_root
PRELUDE = 'fails() { ! "$@"; }; ids() { docker ps -aq | wc -l; }\n'
# Serves the job's number on port 80.
SERVER = 'sh -c "echo $JOB > /tmp/index.html; exec httpd -f -h /tmp"'
COMPOSE = """
services:
  web:
    image: {image}
    container_name: shop
    command: sh -c "echo $JOB > /data/index.html; exec httpd -f -h /data"
    ports: ["8080:80"]
    volumes: ["data:/data"]
    stop_signal: SIGKILL
volumes: {{data: {{}}}}
"""


def own_host(harrier, settings="", runners=2):
    return OwnHost(harrier, harrier.start_hub(), settings, runners)


def start_on_host(docker, name):
    made = docker.api("POST", f"/containers/create?name={name}", {"Image": docker.busybox, "Cmd": ["sleep", "600"]})
    docker.api("POST", f"/containers/{made['Id']}/start")


def names(docker):
    return sorted(container["Names"][0] for container in docker.containers())


def test_two_jobs_use_the_same_names_and_clean_up_only_their_own(harrier, docker, meeting):
    start_on_host(docker, "db")
    image = docker.busybox
    script = f"""{PRELUDE}
        docker events --format '{{{{.Type}}}} {{{{.Action}}}} {{{{.Actor.Attributes.name}}}}' > events &
        docker network create net; docker volume create data
        docker run -d --name db --network net -v data:/tmp {image} {SERVER}; meet started
        fails docker create --name db {image} 2> refusal; grep '"/db" is already in use' refusal
        echo "listed=$(docker ps -l --format '{{{{.Names}}}} {{{{.Networks}}}} {{{{.Mounts}}}}') $(ids)" \\
          $(docker ps -q -f 'name=^/db$' -f network=net -f volume=data | wc -l) $(docker info -f '{{{{.Containers}}}}')
        echo reached=$(docker run --rm --network net --link db:other --volumes-from db {image} \\
          sh -c 'wget -qO- db; wget -qO- db.net; wget -qO- other; cat /tmp/index.html') \\
          $(docker run --rm --network container:db {image} wget -qO- 127.0.0.1)
        [ $JOB = 1 ] || echo "FROM {image}
          LABEL fresh=1" | docker build -t fresh -
        docker network create unused; docker rm $(docker create -v /anonymous {image}); meet reached
        if [ $JOB = 1 ]; then
          docker kill $(docker ps -q); docker container prune -f; docker network prune -f
          docker volume rm data; docker volume prune -f; docker image prune -af --filter label=fresh
        fi
        meet pruned; docker image inspect fresh > /dev/null
        echo "left=$(ids)" $(docker network ls --format '{{{{.Name}}}}' -f type=custom) $(docker volume ls -q | wc -l)
        echo "events=$(grep -c 'container start db$' events)"
    """
    outputs = own_host(harrier).run_two_at_once(script, meeting)
    for job, output, left in zip("12", outputs, ["0 0", "1 net unused 2"]):
        assert said(output, "listed") == "db net data 1 1 1" and said(output, "reached").split() == [job] * 5
        assert (said(output, "left"), said(output, "events")) == (left, "1")
    assert (names(docker), docker.networks(), docker.volumes()) == (["/db"], [], [])


def test_the_operator_can_show_the_hosts_containers(harrier, docker):
    start_on_host(docker, "monitor")
    config = harrier.config("[docker]\nshow_host_containers = true")
    assert "\n42\n" in harrier.run_steps("- run: docker exec monitor expr 40 + 2", "--config", config)


def test_the_last_user_of_a_network_or_volume_removes_it(harrier, docker, meeting):
    host = own_host(harrier)
    use = f"docker run --rm --network kind -v data:/data {docker.busybox}"
    wait = f"until [ -e {meeting}/$1 ]; do sleep 0.05; done"
    create = "docker network create --subnet 10.77.0.0/24 kind"
    first = host.start(
        f"""{create}; docker volume create data; {use} sh -c 'echo row=42 > /data/rows'
        touch {meeting}/made; set -- used; {wait}; docker network rm kind"""
    )
    second = host.start(
        f"set -- made; {wait}; {create}; {use} true; touch {meeting}/used; set -- ended; {wait}; {use} cat /data/rows"
    )
    host.finish(first)
    (meeting / "ended").touch()
    assert said(host.finish(second), "row") == "42" and (docker.networks(), docker.volumes()) == ([], [])


def test_a_deployment_stays_with_its_files_until_a_later_job_replaces_it(harrier, docker):
    host = own_host(harrier, "[jobs]\nallow_daemons = true", runners=1)
    run = f'docker run -d --restart always --name shop --network net -v data:/data -v "$PWD/db:/db" {docker.busybox}'
    host.run(
        f"""docker network create net; docker volume create data; {run} sleep 600
        docker exec shop sh -c 'echo row=42 > /data/rows; chown 999 /db; chmod 700 /db'
        docker run --rm -v "$PWD:/w" {docker.busybox} mkdir -p /w/roots/inner"""
    )
    host.run("rm -r roots")
    assert names(docker) == ["/shop"] and [volume["Name"] for volume in docker.volumes()] == ["data"]
    host.run(f"docker exec -u 999 shop touch /db/new; docker rm -f shop; {run} sleep 600")
    output = host.run(
        "docker exec shop cat /data/rows; docker rm -f shop; docker network rm net; docker volume rm data"
    )
    assert said(output, "row") == "42" and (names(docker), docker.networks(), docker.volumes()) == ([], [], [])
    host.run("rm -r db")


@once
def test_two_jobs_have_one_compose_project_and_the_same_ports(harrier, docker, meeting):
    file = harrier.write("project/docker-compose.yml", COMPOSE.format(image=docker.busybox), meeting)
    script = f"""{PRELUDE} export JOB; get() {{ until busybox wget -qO- 127.0.0.1:$1; do sleep 0.1; done; }}
        docker-compose -f {file} up -d; meet up
        echo "got=$(get 8080) $(get 9090) $(docker port shop 80) ${{{{ job.services.web.ports[80] }}}}"
        fails docker run -d -p 8080:80 {docker.busybox} sleep 600 2> refusal; grep 'already allocated' refusal
        docker restart shop; echo "again=$(get 8080) $(docker ps -f publish=8080 --format '{{{{.Ports}}}}')"
        docker-compose -f {file} down -v; busybox httpd -p 8080
    """
    meet = f"meet() {{ touch {meeting}/$1-$JOB; until [ -e {meeting}/$1-$((3 - JOB)) ]; do sleep 0.05; done; }}\n"
    host = own_host(harrier, "[isolation]\nprivate_network = true")
    jobs = []
    for job in "12":
        options = f"--name web {docker.busybox} {SERVER.replace('$JOB', job)}"
        service = {"image": docker.busybox, "ports": ["9090:80"], "options": options}
        jobs.append(host.start(meet + script, env={"JOB": job}, services={"web": service}))
    for job, output in zip("12", map(host.finish, jobs)):
        assert said(output, "got") == f"{job} {job} 0.0.0.0:8080 9090"
        assert said(output, "again") == f"{job} 0.0.0.0:8080->80/tcp"
    assert (names(docker), docker.networks(), docker.volumes()) == ([], [], [])


def test_the_jobs_tmp_and_workspace_are_the_same_by_every_route(harrier, docker):
    bind = "volume-opt=type=none,volume-opt=o=bind,volume-opt=device"
    script = f"""
        mkdir /tmp/d; echo tmp > /tmp/d/f; echo work > f; ln -s $PWD /tmp/link
        docker volume create -o type=none -o o=bind -o device=/tmp/d named
        docker run --rm -v named:/a --mount src=inline,dst=/b,{bind}=$PWD --mount type=bind,src=/tmp/d/,dst=/c \\
          -v /tmp/link:/d -v /:/host:ro {docker.busybox} cat /a/f /b/f /c/f /d/f /host/tmp/d/f /host$PWD/f > read
        echo read=$(cat read); echo "device=$(docker volume inspect -f '{{{{.Options.device}}}}' named)"
    """
    output = own_host(harrier, runners=1).run(script)
    assert (said(output, "read"), said(output, "device")) == ("tmp work tmp work tmp work", "/tmp/d")
    assert docker.volumes() == []


@once
def test_podman_too_hides_and_renames(harrier, podman):
    start_on_host(podman, "db")
    steps = f"""
        - run: |
            docker run -d --name db {podman.busybox} sleep 600; docker exec db expr 40 + 2
            echo "names: $(docker ps --format '{{{{.Names}}}}')."
    """
    assert_in_order(harrier.run_steps(steps), "\n42\n", "names: db.")
    assert names(podman) == ["/db"]
