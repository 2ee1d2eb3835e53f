"""What jobs do to their runners. Each takes the rig, and returns the batch of jobs that did it."""

import json
import os
import signal

from campaign_host_faults import WORKER_ENDED

WORK = 'cd "$RUNNER_TEMP/.."; '


def with_extras(rig, *scripts, may_fail=None):
    """Every job runs one of the scripts, between the halves of its lines."""
    jobs = rig.make_jobs()
    first = rig.random.randrange(len(scripts))
    for number, job in enumerate(jobs, first):
        job.extra = f"({scripts[number % len(scripts)]})"
        if may_fail:
            job.may_end_as["failure"] = may_fail
    return jobs


def broken_folders(rig):
    damage = (
        "rm -rf _tool; ln -s /tmp/nowhere _tool",
        "rm -rf app 2> /dev/null && mkfifo app || true",
        "rm -f _owner+*; mkfifo _owner+app",
        "rm -rf _home; touch _home",
        "chmod 0 _tool _home app",
        "mkdir -p _temp/$(printf 'd/%.0s' $(seq 1500))",
    )
    return rig.submit(with_extras(rig, *(WORK + each for each in damage)))


def full_workspace(rig):
    """Past disk.workspace_limit, so the folder is emptied around the data set."""
    return rig.submit(with_extras(rig, 'head -c 12M /dev/zero > "$GITHUB_WORKSPACE/big"'))


def no_inodes(rig):
    jobs = with_extras(rig, "true", may_fail="No space left on device")
    jobs[0].extra = '(cd "$GITHUB_WORKSPACE"; seq 30000 | xargs touch 2> /dev/null || true)'
    return rig.submit(jobs)


def hostile_command_files(rig):
    scripts = 'rm "$GITHUB_OUTPUT"; mkfifo "$GITHUB_OUTPUT"', 'seq -f /%.0f 200000 > "$GITHUB_PATH"'
    jobs = with_extras(rig, *scripts)
    for job in jobs:
        job.may_end_as, job.fewest_lines = {"failure": "Unable to process file command"}, job.lines
    return rig.submit(jobs)


def slow_matcher(rig):
    # A second of processor time must stay well within the job's lock.
    rig.set_speed(5)
    jobs = with_extras(rig, "true")
    pattern = {"regexp": "(?:ERROR|FAILED)? ?(.+):([0-9]+): (.*)", "message": 3}
    matcher = json.dumps({"problemMatcher": [{"owner": "m", "pattern": [pattern]}]})
    for job in jobs[:2]:
        job.extra = f"""echo '{matcher}' > "$RUNNER_TEMP/m"; echo "::add-matcher::$RUNNER_TEMP/m"
            seq -f '"k%.0f":[1,2],' 100000 | tr -d '\\n'; echo ' done'"""
        job.may_end_as = {"success": "takes too long"}
    return rig.submit(jobs)


def torn_secret(rig):
    """With a pause, and other output, in the middle of it."""
    script = 'printf "${KEY::9}"; sleep 0.05; echo between >&2; sleep 0.05; echo "${KEY:9}"'
    return rig.submit(with_extras(rig, script))


def docker_sweep(rig):
    rig.set_speed(2)
    script = "docker ps -aq | xargs -r docker rm -f; docker container prune -f; docker network prune -f"
    jobs = with_extras(rig, script)
    jobs[0].in_container, jobs[0].extra = True, ""
    return rig.submit(jobs)


def hung_worker(rig):
    batch = rig.submit()
    for job in rig.random.sample(batch.wait_until_seats_are_taken(), 2):
        job.may_end_as = {"failure": WORKER_ENDED + " did not answer"}
        os.kill(rig.workers()[job.name], signal.SIGSTOP)
    return batch


FAULTS = [
    broken_folders,
    full_workspace,
    no_inodes,
    hostile_command_files,
    slow_matcher,
    torn_secret,
    docker_sweep,
    hung_worker,
]
