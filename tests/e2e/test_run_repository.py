"""What jobs see of the repository that `harrier run` is started in, and that it is left untouched."""

import socket
import subprocess

import pytest

# What actions/checkout does.
CHECKOUT = """
    on: [push, pull_request]
    jobs:
      test:
        runs-on: self-hosted
        steps:
          - env:
              TOKEN: ${{ github.token }}
            run: |
              url="https://x-access-token:$TOKEN@${GITHUB_SERVER_URL#https://}/$GITHUB_REPOSITORY"
              git init -q .
              git fetch -q --depth=1 "$url" "$GITHUB_SHA"
              git checkout -q FETCH_HEAD
              echo "repository=$GITHUB_REPOSITORY"
              echo "ref=$GITHUB_REF"
              echo "sha=$GITHUB_SHA"
              echo "files=$(git ls-files | grep -v '^[.]' | xargs -r grep -H . | xargs)"
              echo "refs=$(git ls-remote --heads --tags --refs "$url" | cut -f2 | xargs)"
              test "$(git ls-remote "$url" "$GITHUB_REF" | cut -f1)" = "$GITHUB_SHA"
              if git push -q "$url" HEAD:refs/heads/pushed; then exit 1; fi
"""


def git(folder, *arguments):
    command = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def fingerprint(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def seen(harrier, *flags, folder=None):
    folder = folder or harrier.repository
    before = fingerprint(folder)
    output = harrier.call("run", folder / ".github/workflows/ci.yml", *flags, cwd=folder / ".github").stdout
    assert fingerprint(folder) == before
    return dict(line.split("=", 1) for line in output.splitlines() if line.partition("=")[0].isalpha() and "=" in line)


@pytest.fixture
def repository(harrier):
    harrier.workflow(CHECKOUT)
    for name, text in (("kept", "1"), ("changed", "1"), ("deleted", "1"), (".gitignore", "ignored")):
        harrier.write(name, text)
    git(harrier.repository, "init", "-qb", "main")
    git(harrier.repository, "add", ".")
    git(harrier.repository, "commit", "-qm", "Start")
    git(harrier.repository, "tag", "-am", "First", "v1")
    git(harrier.repository, "remote", "add", "origin", "git@git.example.invalid:acme/kernels.git")
    return harrier.repository


def make_changes(harrier):
    git(harrier.repository, "checkout", "-qb", "topic")
    for name, text in (("changed", "2"), ("new", "1"), ("ignored", "1")):
        harrier.write(name, text)
    (harrier.repository / "deleted").unlink()


def test_a_clean_checkout_runs_as_head(harrier, repository):
    for branch in ("released", "main/clash"):
        git(repository, "update-ref", f"refs/remotes/origin/{branch}", "HEAD")
    job = seen(harrier)
    assert (job["repository"], job["ref"]) == ("acme/kernels", "refs/heads/main")
    assert job["sha"] == git(repository, "rev-parse", "HEAD")
    assert job["refs"] == "refs/heads/main refs/heads/released refs/tags/v1"


def test_uncommitted_changes_are_checked_out(harrier, repository):
    make_changes(harrier)
    job = seen(harrier, "--event", "pull_request")
    assert (job["files"], job["ref"]) == ("changed:2 kept:1 new:1", "refs/pull/1/merge")
    assert job["sha"] != git(repository, "rev-parse", "HEAD")


def test_a_shallow_detached_clone_runs(harrier, repository, scratch):
    git(repository, "commit", "-qm", "More", "--allow-empty")
    clone = scratch / "a: clone"
    git(scratch, "clone", "-q", "--depth=1", f"file://{repository}", clone)
    git(clone, "checkout", "-q", "--detach")
    git(clone, "remote", "remove", "origin")
    harrier.write("changed", "3", clone)
    job = seen(harrier, folder=clone)
    assert (job["repository"], job["files"]) == ("local/a--clone", "changed:3 deleted:1 kept:1")


def test_a_repository_with_no_commit_runs(harrier):
    harrier.workflow(CHECKOUT)
    harrier.write("new", "1")
    git(harrier.repository, "init", "-qb", "first")
    job = seen(harrier)
    assert (job["files"], job["ref"]) == ("new:1", "refs/heads/first")


def test_a_plain_folder_runs_without_the_state_folder_inside_it(harrier):
    harrier.write("new", "1")
    output = harrier.call("run", harrier.workflow(CHECKOUT), "--state-dir", "state").stdout
    assert "\nfiles=new:1\n" in output
    assert not (harrier.repository / ".git").exists()


def test_a_standing_hub_is_sent_the_commits(harrier, repository, hub):
    harrier.register(hub)
    harrier.start("serve")
    assert seen(harrier, *hub.run_flags)["files"] == "changed:1 deleted:1 kept:1"
    make_changes(harrier)
    job = seen(harrier, *hub.run_flags)
    assert (job["files"], job["refs"]) == ("changed:2 kept:1 new:1", "refs/heads/main refs/heads/topic refs/tags/v1")


def test_a_proxy_is_not_used_for_a_hub_on_this_machine(harrier, repository, hub):
    harrier.register(hub)
    harrier.start("serve")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        harrier.environment["https_proxy"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert seen(harrier)["files"] == seen(harrier, *hub.run_flags)["files"] == "changed:1 deleted:1 kept:1"


def test_other_repositories_are_cloned_and_their_workflows_called(harrier, scratch):
    for place, name in (("actions", "near"), ("upstream", "far")):
        folder = scratch / place / "acme" / name
        harrier.write("name", name, folder)
        harrier.write(
            ".github/workflows/called.yml",
            f"""
            on: workflow_call
            jobs:
              clone:
                runs-on: self-hosted
                steps:
                  - run: |
                      server="https://x:${{{{ github.token }}}}@${{GITHUB_SERVER_URL#https://}}"
                      git clone -q "$server/acme/{name}" {name}
                      echo "cloned $(cat {name}/name)"
        """,
            folder,
        )
    git(folder, "init", "-qb", "trunk")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    workflow = harrier.workflow(
        """
        on: push
        jobs:
          near: {uses: acme/near/.github/workflows/called.yml@v1}
          far: {uses: acme/far/.github/workflows/called.yml@trunk}
    """
    )
    flags = ["run", workflow, "--actions-url", f"file://{scratch}/upstream"]
    output = harrier.call(*flags, "--actions", scratch / "actions").stdout
    assert "\ncloned near\n" in output and "\ncloned far\n" in output
    assert "--actions DIR" in harrier.call(*flags, expect=2).stderr
