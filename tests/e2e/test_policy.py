"""Who may run, and for how long."""

from fake_hardware import FakeHost
from support import needs_root
from team_rig import Team

ALWAYS = [{"if": "always()", "run": "echo ran-$((6 * 7))"}]


@needs_root
def test_a_refused_job_gets_no_lease_pull_action_hook_or_step_and_is_in_the_history(harrier, hub, meeting):
    hook = harrier.write("hook.sh", f"touch {meeting}/hooked", harrier.scratch)
    settings = (
        'devices = 1\nwithdraw_after_failures = 1\nhold_on_failure = "1h"\nallow = { repositories = ["ACME/*"] }\n'
    )
    settings += f'[jobs]\nstarted_hook = "{hook}"\ncompleted_hook = "{hook}"'
    team = Team(harrier, hub, settings, FakeHost(harrier).add_nvidia(1))
    steps = [{"uses": "nobody/nothing@v1"}, *ALWAYS]
    output = team.run(repository="stranger/kernels", steps=steps, container="no-such-image", expect=1)
    assert "refused by the pool 'p': allow.repositories does not cover the repository 'stranger/kernels'" in output
    assert not [word for word in ("ran-42", "Devices leased", "nobody/nothing", "no-such-image") if word in output]
    assert not (meeting / "hooked").exists()
    (job,) = team.jobs("--failed")
    assert job["devices"] == [] and "allow.repositories" in job["faults"][0]
    # The refusal has neither withdrawn the runner nor held it.
    assert "ran-42" in team.run(steps=ALWAYS) and (meeting / "hooked").exists()


def test_forks_events_and_refs_are_judged_from_the_message(harrier, hub):
    team = Team(
        harrier, hub, 'allow = { events = ["pull_request*", "workflow_run"], refs = ["refs/*"], forks = false }'
    )
    fork = {"full_name": "stranger/kernels"}
    assert "ran-42" in team.run(event="pull_request_target", steps=ALWAYS)
    for event, payload, rule in (
        ("push", None, "allow.events does not cover the event 'push'"),
        ("pull_request_target", {"pull_request": {"head": {"repo": fork}}}, "from the fork 'stranger/kernels'"),
        ("workflow_run", {"workflow_run": {"head_repository": fork}}, "from the fork 'stranger/kernels'"),
        ("workflow_run", {"workflow_run": {}}, "does not say which repository"),
    ):
        output = team.run(event=event, payload=payload, steps=ALWAYS, expect=1)
        assert rule in output and "ran-42" not in output


def test_a_runner_with_no_pool_follows_the_rules_of_jobs(harrier, hub):
    harrier.register(hub, "--labels", "x")
    harrier.start("serve", "--config", harrier.config('[jobs]\nallow = { refs = ["refs/tags/v*"] }'))
    job = harrier.submit(hub, "true", "x")
    assert job.wait() == 1 and "refused by this runner: allow.refs does not cover the ref 'refs/heads/" in job.output()


def test_max_time_ends_a_job_whatever_its_workflow_says(harrier, hub):
    team = Team(harrier, hub, 'max_time = "2s"')
    output = team.run(
        steps=[{"run": "sleep 600", "continue-on-error": True}, *ALWAYS], expect=1, **{"timeout-minutes": 600}
    )
    assert "which is the max_time of the pool 'p'" in output and "\nran-42" not in output
    assert "max_time" in team.jobs()[0]["faults"][0]
    harrier.wait_for_states("idle")
