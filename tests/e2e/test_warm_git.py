"""The git mirror: a checkout into an empty workspace fetches only what is new, and ends as any other."""

import pytest

from host_rig import OwnHost, said
from support import needs_root, wait_for
from warm_rig import WarmHost, damage

pytestmark = needs_root
MIRROR = 'warm = { git = "100M" }'
MEGABYTE = 1 << 20
# All that a job can tell of its repository.
DESCRIBE = """
git() { command git -c safe.directory='*' "$@"; }
git fsck --full --no-dangling; test -z "$(git status --porcelain)"; test ! -e .git/objects/info/alternates
echo "state=$(git for-each-ref; git symbolic-ref HEAD; git rev-list HEAD; cat .git/shallow; git ls-files)" | xargs
echo "settings=$(git config --local --name-only --list | sort | xargs)"
echo "objects=$(git cat-file --batch-all-objects --batch-check='%(objectname)' | xargs)"
"""


def checkout(**inputs):
    return {"uses": "actions/checkout@v4", "with": {name.replace("_", "-"): value for name, value in inputs.items()}}


def saved(output):
    return next(line for line in output.splitlines() if "Warm starts saved" in line)


@pytest.mark.parametrize("depth", [1, 2, 0])
def test_a_later_checkout_fetches_only_what_is_new_and_ends_as_an_ordinary_one(harrier, depth):
    warm = WarmHost(harrier, MIRROR)
    project = warm.project()
    project.commit("weights", 4 * MEGABYTE)
    project.git("tag", "-am", "first", "v1")
    project.commit("code")
    assert saved(project.run(checkout(fetch_depth=depth))) == "Warm starts saved nothing."
    project.commit("more")
    before = warm.link.bytes_to_runners()
    output = project.run(checkout(fetch_depth=depth), DESCRIBE)
    assert saved(output) == "Warm starts saved fetching 4 MiB of git objects." and "Initializing" not in output
    assert warm.link.bytes_to_runners() - before < 3 * MEGABYTE
    # Its folder is not empty, so this one goes the ordinary way.
    ordinary = project.run("touch .keep", checkout(fetch_depth=depth), "rm -f .keep", DESCRIBE)
    assert "Initializing" in ordinary
    for name in "state", "settings", "objects":
        assert said(output, name) == said(ordinary, name)
    assert warm.counts("git") == (1, 2, 0)
    assert 4 * MEGABYTE <= warm.metrics("warm_saved_bytes_total")["git"] < 5 * MEGABYTE
    assert not list(harrier.state.glob("work/*/*/.harrier-*"))


@pytest.mark.parametrize("options", ["", "--user 4321"])
def test_it_serves_a_job_container_of_any_user_and_a_path_with_any_letters(docker, harrier, options):
    warm = WarmHost(harrier, MIRROR)
    project = warm.project()
    project.commit("weights", MEGABYTE)
    steps = checkout(path="a b/$(c)'"), {"run": "git status" + DESCRIBE, "working-directory": "a b/$(c)'"}
    outputs = [project.run(*steps, container={"image": docker.debian, "options": options}) for _ in range(2)]
    assert "1 MiB of git objects" in saved(outputs[1]) and "harrier" not in said(outputs[1], "state")
    assert warm.counts("git") == (1, 1, 0)


def test_a_job_gets_no_object_that_its_checkout_would_not_and_can_change_none(harrier):
    warm = WarmHost(harrier, MIRROR, runners=2)
    secret, other = warm.project("acme/secret"), warm.project("acme/other")
    kept = secret.commit("weights", MEGABYTE)
    withdrawn = secret.commit("password")
    secret.run(checkout())
    secret.git("reset", "--hard", "HEAD~")
    secret.commit("code")
    mirror = {file: file.read_bytes() for file in warm.copies("git/*/*")}
    assert len(mirror) == 3

    # Whatever the worker's git had open is closed by now, and the folder is root's.
    prying = "\n".join(f"if cat {file} || echo x >> {file}; then exit 1; fi" for file in mirror)
    prying += "\nif ls -l /proc/[0-9]*/fd/ 2> /dev/null | grep /warm/; then exit 1; fi"
    output = other.run(checkout(), DESCRIBE, prying)
    assert kept not in said(output, "objects") and saved(output) == "Warm starts saved nothing."

    spoiling = "for file in .git/objects/pack/*; do chmod u+w $file; echo poison > $file; done"
    output = secret.run(checkout(), DESCRIBE, prying, spoiling)
    assert kept in said(output, "objects") and withdrawn not in said(output, "objects")
    assert all(file.read_bytes() == content for file, content in mirror.items() if file.suffix != ".json")
    assert "1 MiB of git objects" in saved(secret.run(checkout(), DESCRIBE))
    assert warm.counts("git") == (2, 2, 0)


def test_a_job_whose_token_the_server_refuses_gets_nothing_of_the_mirror(harrier, scratch):
    # The operator's git, which loses the token on request.
    shim = scratch / "bin/git"
    harrier.write(
        shim, f'#!/bin/sh\n[ -e {scratch}/refuse ] && export GIT_CONFIG_COUNT=0\nexec /usr/bin/git "$@"\n'
    ).chmod(0o755)
    warm = WarmHost(harrier, MIRROR, prepare=f"mount --bind {shim.parent} /usr/local/sbin; PATH=/usr/local/sbin:$PATH")
    project = warm.project()
    project.run(checkout())
    (scratch / "refuse").touch()
    output = project.run("test -z \"$(find .. -name '*.pack')\"", checkout())
    assert "The git mirror is not used: git fetch failed" in output and "Initializing" in output
    assert warm.counts("git") == (0, 1, 1)


def test_a_damaged_mirror_is_fetched_again(harrier):
    warm = WarmHost(harrier, MIRROR)
    project = warm.project()
    project.commit("weights", MEGABYTE)
    project.run(checkout())
    for pattern, spoil in [
        ("*.pack", damage),
        ("*.pack", lambda file: file.write_bytes(b"")),
        ("*.idx", lambda file: damage(file, 0.8)),
        ("*.idx", lambda file: file.unlink()),
        ("tips.json", lambda file: file.write_text('{"version": 1, "packs": ["../x"], "tips": ["y"]}')),
    ]:
        (file,) = warm.copies(f"git/*/{pattern}")
        spoil(file)
        assert saved(project.run(checkout(), DESCRIBE)) == "Warm starts saved nothing.", pattern
    assert "1 MiB of git objects" in saved(project.run(checkout(), DESCRIBE))
    assert warm.counts("git") == (1, 6, 3)


def test_two_jobs_warm_one_mirror_at_once_and_it_keeps_to_its_limit(harrier, meeting):
    warm = WarmHost(harrier, 'warm = { git = "5M" }', runners=2)
    project = warm.project()
    project.commit("weights", 3 * MEGABYTE)
    meet = f"touch {meeting}/$RUNNER_NAME; until [ $(ls {meeting} | wc -l) = 2 ]; do sleep 0.05; done"
    OwnHost.finish(project.start(checkout(), DESCRIBE, meet, strategy={"matrix": {"n": [1, 2]}}))
    assert "3 MiB of git objects" in saved(project.run(checkout(), DESCRIBE))
    (first,) = {file.parent for file in warm.copies("git/*/*")}

    other = warm.project("acme/other")
    other.commit("weights", 3 * MEGABYTE)
    other.run(checkout())
    wait_for(lambda: not list(first.glob("*.pack")), "the older mirror's removal")
    other.commit("too much", 6 * MEGABYTE)
    assert "larger than the pool's limit of 5 MiB" in other.run(checkout(), DESCRIBE)


def test_a_full_disk_turns_the_mirror_off_and_a_sparse_checkout_has_none(harrier):
    folder = harrier.state / "warm"
    warm = WarmHost(harrier, MIRROR, prepare=f"mkdir -p {folder}; mount -t tmpfs -o size=1m none {folder}")
    project = warm.project()
    project.commit("weights", 2 * MEGABYTE)
    assert "the disk has no room for it" in project.run(checkout(), DESCRIBE)
    assert "mirror" not in project.run(checkout(sparse_checkout="docs"))
    assert warm.counts("git") == (0, 1, 1)
