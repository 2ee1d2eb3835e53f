"""Images that are pulled ahead, kept fresh, and removed again by the Harrier that pulled them."""

import json
import os
import time

import docker_images
from support import needs_root, wait_for
from warm_rig import WarmHost

pytestmark = needs_root


def push(docker, name, megabytes=0):
    layers = [docker_images.busybox_layer(), docker_images.layer({"data": os.urandom(100 + (megabytes << 20))})]
    return docker.push(name, layers)


def id_of(docker, name):
    return next((image["Id"] for image in docker.api("GET", "/images/json") if name in (image["RepoTags"] or [])), None)


def all_ids(docker):
    return {image["Id"] for image in docker.api("GET", "/images/json")}


def test_a_listed_image_is_pulled_while_the_pool_is_idle_and_kept_fresh(docker, harrier, meeting):
    image, missing = push(docker, "warm-fresh"), "127.0.0.1:5000/warm-missing"
    warm = WarmHost(harrier, f'warm = {{ images = {json.dumps([missing, image])}, image_refresh = "1s" }}')
    first = wait_for(lambda: id_of(docker, image), "the pull")
    warm.host.daemon.wait_for_output(f"cannot pull {missing} ahead")
    project = warm.project()
    assert "MiB of images" in project.run(container=image)
    assert warm.counts("image") == (1, 0, 0)

    busy = project.start(f"sleep 2; echo begun-$((6 * 7)); until [ -e {meeting}/done ]; do sleep 0.05; done")
    busy.wait_for_output("begun-42")
    push(docker, "warm-fresh")
    time.sleep(3)
    assert id_of(docker, image) == first
    (meeting / "done").touch()
    assert busy.wait() == 0
    wait_for(lambda: id_of(docker, image) != first and first not in all_ids(docker), "the newer image alone")
    work = warm.metrics("warm_images_total")
    assert work["pulled"] >= 2 and work["failed"] >= 1 and work["removed"] == 1


def test_the_least_recently_used_of_harriers_own_images_go_and_no_others(docker, harrier):
    listed, older, newer, operators = (push(docker, f"warm-{name}", 5) for name in ("listed", "older", "newer", "own"))
    docker.pull(operators)
    # The operator has this one by its digest alone.
    pinned = docker.pull(push(docker, "warm-pinned"))
    (digest,) = docker.api("GET", f"/images/{pinned}/json")["RepoDigests"]
    docker.api("DELETE", f"/images/{pinned}")
    docker.pull(digest)
    settings = f'warm = {{ images = {json.dumps([pinned, listed, operators])}, image_limit = "17M" }}'
    warm = WarmHost(harrier, settings)
    wait_for(lambda: id_of(docker, listed), "the pull")
    project = warm.project()
    for image in older, operators, listed, newer:
        project.run(container=image)
    wait_for(lambda: not id_of(docker, older), "the removal past the limit")
    assert all(id_of(docker, image) for image in (listed, newer, operators))

    # The next daemon knows which are Harrier's. A name that the operator has given one keeps it.
    kept = id_of(docker, newer)
    docker.api("POST", f"/images/{newer}/tag?repo=warm-tagged")
    warm.host.daemon.stop()
    pool = f'[[pool]]\nname = "p"\nlabels = ["x"]\n{settings}\n[disk]\nmin_free = "1000T"'
    harrier.start("serve", "--config", harrier.config(pool, warm.link))
    wait_for(lambda: not id_of(docker, listed) and not id_of(docker, newer), "the removal on a low disk")
    assert id_of(docker, pinned) and id_of(docker, operators) and id_of(docker, "warm-tagged:latest") == kept
