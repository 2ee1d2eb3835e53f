import os, subprocess, support
from host_rig import OwnHost, said
from test_docker_view import *
for n in [n for n in dir() if n.startswith("test_")]: del globals()[n]
B="/var/tmp/dk-compose/bin"
def test_faults(docker):
    env={**os.environ,"ENGINE":docker.host,"IMAGE":docker.debian,"HARRIER":str(support.BINARY),"DOCKER_HOST":docker.host}
    F="/work/shared/faults"; bad=[]
    for c in [[f"{F}/own-machine/{n}.sh"] for n in "deployment-may-stay docker-client-proxies docker-shows-only-its-own shared-network-is-kept hard-links-not-given-back".split()]+[[f"{F}/../conformance/run","--harrier",env["HARRIER"],"--image",docker.debian,"--cases",f"{F}/own-machine/cases"]]:
        r=subprocess.run(c,env=env,capture_output=True,text=True); print("FAULT",c[0],r.returncode,r.stdout[-1500:],r.stderr[-500:]); bad.append(r.returncode)
    assert not any(bad)
def test_v2(harrier, docker, meeting):
    file = harrier.write("project/docker-compose.yml", COMPOSE.format(image=docker.busybox), meeting)
    s=f"""export JOB; c="{B}/docker-compose -f {file}"; get() {{ timeout 5 busybox wget -qO- 127.0.0.1:$1; }}
    meet go; $c up -d --wait; meet up; echo got=$(get 8080) $($c port web 80) $($c run --rm -T web sh -c 'wget -qO- web; wget -qO- shop; wget -qO- web.project_default')
    $c ps; $c ls; $c up -d; $c up -d --force-recreate; sleep .5; echo again=$(get 8080) $($c exec -T web wget -qO- shop); docker stats --no-stream; docker system df -v; docker network ls; docker volume ls;  $c logs
    docker rename shop other; docker rename other shop2; meet renamed; $c exec -T web wget -qO- shop2;  sleep .3; get 8080; docker cp shop2:/data/index.html .; docker top shop2; docker commit shop2
    docker-compose -f {file} version --short; docker system prune -f --volumes; meet x; $c down -v; docker ps -a; docker network ls; docker volume ls"""
    for o in own_host(harrier,"[isolation]\nprivate_network = true").run_two_at_once(s,meeting): print(o.partition("shell: ")[2])
    assert (names(docker), docker.networks(), docker.volumes()) == ([], [], [])
def test_default_socket_and_buildkit(harrier, docker):
    host=OwnHost(harrier,harrier.start_hub(),runners=1,prepare=f"mount -t tmpfs none /run; touch /run/docker.sock; mount --bind {docker.socket} /run/docker.sock; unset DOCKER_HOST DOCKER_CONFIG")
    start_on_host(docker,"db")
    print(host.run(f"""echo host=$DOCKER_HOST; docker ps; docker run --rm -v /var/run:/r {docker.busybox} ls -l /r/docker.sock
    mkdir c; head -c 20000000 /dev/urandom > c/big; printf 'FROM {docker.busybox}\\nCOPY big /\\nRUN md5sum /big' > c/Dockerfile; md5sum c/big
    DOCKER_BUILDKIT=1 /usr/bin/docker build c; {B}/docker-buildx build --no-cache -o out c; md5sum out/big
    docker context create ss --docker host=unix:///none.sock; docker context use ss; ! docker ps""").partition("shell: ")[2])
