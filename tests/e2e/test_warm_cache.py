"""The host's copies of cache entries, with GitHub's own @actions/cache. The server still decides what a job gets."""

import shutil
import time

from fault_proxy import FaultProxy, HangUp
from host_rig import OwnHost, said
from support import needs_root, wait_for
from warm_rig import FIXTURES, WarmHost, damage

pytestmark = needs_root
COPIES = 'warm = { cache = "1G" }'
SUM = 'echo "sum=$(cat data 2> /dev/null | cksum)"'
NOTHING = "4294967295 0"


def cache(operation, key="k-1", **inputs):
    return {"uses": "actions/cache@v4", "with": {"operation": operation, "key": key, "path": "data", **inputs}}


def save(project, megabytes=9, key="k-1", first="true", **job):
    """Returns the sum of what it has saved."""
    steps = first, f"head -c {megabytes}M /dev/urandom > data; {SUM}", cache("save", key)
    return said(project.run(*steps, **job), "sum")


def restore(project, **inputs):
    return said(project.run(cache("restore", **inputs), SUM), "sum")


def test_an_entry_that_the_host_has_saved_or_fetched_comes_from_its_disk(harrier):
    warm = WarmHost(harrier, COPIES)
    project = warm.project()
    saved = save(project)
    before = warm.link.bytes_to_runners()
    output = project.run(cache("restore", "k-2", **{"restore-keys": "k-"}), SUM)
    assert said(output, "sum") == saved and "Warm starts saved fetching 9 MiB of caches." in output
    assert restore(project, service="v1") == saved
    assert warm.link.bytes_to_runners() - before < 1 << 20
    assert warm.counts("cache") == (2, 0, 0)

    (copy,) = warm.copies("cache/*/*")
    copy.unlink()
    assert [restore(project), restore(project)] == [saved] * 2
    assert warm.counts("cache") == (3, 1, 0)
    # The server decides: an entry that it has dropped is gone, and one that takes its key is another.
    shutil.rmtree(warm.hub.folder / "cache")
    assert restore(project) == NOTHING
    again = save(project)
    assert restore(project) == again != saved


def test_an_entry_in_blocks_is_kept_from_a_container_behind_a_proxy(docker, harrier, scratch):
    warm = WarmHost(harrier, COPIES)
    project = warm.project()
    container = {"image": docker.debian, "volumes": [f"{FIXTURES}:{scratch}/toolkit:ro"]}
    job = {"container": container, "env": {"HTTPS_PROXY": "http://127.0.0.1:9", "GZIP": "-1"}}
    saved = save(project, 130, **job)
    assert said(project.run(cache("restore"), SUM, **job), "sum") == saved
    assert warm.counts("cache") == (1, 0, 0)


def test_a_job_with_a_network_of_its_own_reaches_the_copies(private_network, harrier):
    warm = WarmHost(harrier, COPIES, tables="[isolation]\nprivate_network = true")
    project = warm.project()
    assert save(project) == restore(project)
    assert warm.counts("cache") == (1, 0, 0)


def test_no_job_reads_or_changes_the_entry_of_another_repository_or_branch(harrier, meeting):
    warm = WarmHost(harrier, COPIES, runners=2)
    project, other = warm.project(), warm.project("acme/other")
    saved = save(project)
    (copy,) = warm.copies("cache/*/*")
    assert restore(other) == NOTHING
    prying = f"if cat {copy} > /dev/null || echo x >> {copy}; then exit 1; fi"
    others = save(other, first=prying)
    project.git("checkout", "-qb", "fork")
    assert restore(project) == saved
    forks = save(project, first=prying)
    assert restore(project) == forks
    project.git("checkout", "-q", "main")
    assert (restore(project), restore(other)) == (saved, others) and len({saved, others, forks}) == 3
    assert warm.counts("cache") == (4, 0, 0)

    # A neighbour finds the port, and has neither the token nor a path.
    waiting = project.start(cache("restore"), f"touch {meeting}/up; until [ -e {meeting}/done ]; do sleep 0.05; done")
    wait_for((meeting / "up").exists)
    listeners = warm.host.as_root(f"ss -Hltnp | grep pid={warm.host.worker_pid()},")
    url = f"http://{listeners.split()[3]}/twirp/github.actions.results.api.v1.CacheService/GetCacheEntryDownloadURL"
    assert "This port is another job's." in other.run(f"curl -s -H 'Authorization: Bearer x' -d '{{}}' {url}")
    (meeting / "done").touch()
    OwnHost.finish(waiting)


def test_a_damaged_copy_is_dropped_and_fetched_again(harrier):
    warm = WarmHost(harrier, COPIES)
    project = warm.project()
    saved = save(project)
    (copy,) = warm.copies("cache/*/*")
    sound = copy.read_bytes()
    for spoil in damage, lambda file: damage(file, 0), lambda file: file.write_bytes(sound[:-1]):
        spoil(copy)
        assert restore(project) == saved and copy.read_bytes() == sound
    assert warm.counts("cache") == (0, 3, 3)


def test_two_jobs_fetch_one_entry_at_once_and_the_copies_keep_to_their_limit(harrier):
    warm = WarmHost(harrier, 'warm = { cache = "15M" }', runners=2)
    project = warm.project()
    saved = save(project)
    (copy,) = warm.copies("cache/*/*")
    copy.unlink()
    output = project.run(cache("restore"), SUM, strategy={"matrix": {"n": [1, 2]}})
    assert output.count(f"sum={saved}") == 2 and warm.copies("cache/*/*") == [copy]
    save(project, key="k-2")
    wait_for(lambda: not copy.exists(), "the older copy's removal")
    assert save(project, 16, "k-3") == restore(project, key="k-3")
    assert len(warm.copies("cache/*/*")) == 1 and not warm.copies("cache/.*")


def test_a_full_disk_costs_the_copy_and_not_the_entry(harrier):
    folder = harrier.state / "warm"
    prepare = f"mkdir -p {folder}; mount -t tmpfs -o size=1m none {folder}"
    warm = WarmHost(harrier, COPIES, prepare=prepare)
    project = warm.project()
    assert save(project) == restore(project)
    assert warm.counts("cache") == (0, 1, 2)


def test_a_restore_outlasts_a_lull_and_a_broken_connection(harrier, request):
    troubles = ["broken", "lull"]

    def trouble_the_second_piece(call, forward):
        trouble = call.headers.get("Range", "").startswith("bytes=41") and troubles and troubles.pop()
        if trouble == "lull":
            time.sleep(7)
        if trouble:
            raise HangUp
        return forward()

    def through_proxy(hub):
        proxy = FaultProxy(hub, harrier.scratch)
        proxy.fault, proxy.folder = trouble_the_second_piece, hub.folder
        request.addfinalizer(proxy.close)
        return proxy

    warm = WarmHost(harrier, COPIES, link=through_proxy)
    project = warm.project()
    saved = save(project)
    warm.copies("cache/*/*")[0].unlink()
    assert restore(project) == saved and not troubles
