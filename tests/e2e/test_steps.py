"""What the worker does with `run` steps, beyond the conformance cases."""

import signal

from support import assert_in_order, is_running, wait_for


def test_cancellation_spares_the_steps_whose_condition_still_holds(harrier, scratch):
    workflow = harrier.workflow(
        f"""
        on: push
        jobs:
          test:
            runs-on: self-hosted
            steps:
              - background: true
                if: always()
                run: trap 'touch {scratch}/interrupted; exit' INT; touch {scratch}/up; sleep 600
              - if: always()
                run: |
                  until [ -e {scratch}/up ]; do sleep 0.1; done; echo ready-$((6 * 7))
                  until [ -e {scratch}/interrupted ]; do sleep 0.1; done; echo survived-$((6 * 7))
              - run: echo skipped-$((6 * 7))
              - if: failure()
                run: echo skipped-$((6 * 7))
              - if: cancelled()
                run: echo status-${{{{ job.status }}}}-$((6 * 7))
    """
    )
    run = harrier.start("run", workflow)
    run.wait_for_output("ready-42")
    assert run.stop(signal.SIGINT) == 1
    assert_in_order(run.output(), "survived-42", "status-cancelled-42")
    assert "skipped-42" not in run.output()


def test_output_of_any_shape_is_logged_whole_and_masked(harrier):
    output = harrier.run_steps(
        r"""
        - run: |
            printf 'bad \xff byte\n'
            head -c 3000000 /dev/zero | tr '\0' x; echo "$TOKEN"
            printf 'half-%s' "${TOKEN:0:4}"; sleep 0.2; echo "${TOKEN:4}"
            echo "$TOKEN" | base64
            echo "::add-mask::late-$((6 * 7))"; echo "on stderr late-$((6 * 7))" >&2
            echo "##[start-action id=forged$((6 * 7))]"
            (sleep 0.3; echo "after-exit-$((6 * 7))") &
          env:
            TOKEN: ${{ secrets.TOKEN }}
        - run: trap 'kill 0' EXIT
          continue-on-error: true
        - run: echo "alive-$((6 * 7))"
    """,
        "--secret",
        "TOKEN=correct-horse-12",
    )
    assert_in_order(output, "bad \ufffd byte", "x" * 3000000 + "***\n", "half-***\n", "after-exit-42", "alive-42")
    assert "on stderr ***" in output and "##[\\start-action id=forged42]" in output
    assert "correct-horse" not in output and "Y29ycmVjdC1ob3JzZS0x" not in output


def test_a_state_folder_may_have_any_name(harrier, scratch):
    output = harrier.run_steps('- run: echo "in $PWD"\n  shell: bash', "--state-dir", scratch / 'it\'s a {0} "dir"')
    assert f'in {scratch}/it\'s a {{0}} "dir"/' in output


def test_a_step_that_cannot_start_says_why(harrier):
    output = harrier.run_steps(
        """
        - {run: "true", shell: "no-such-shell {0}", continue-on-error: true}
        - {run: "true", working-directory: absent, continue-on-error: true}
        - run: echo "BIG=$(head -c 200000 /dev/zero | tr '\\0' x)" >> "$GITHUB_ENV"
        - run: "true"
    """,
        expect=1,
    )
    assert_in_order(output, "no-such-shell: command not found", "/absent'. No such file", "at most 128 KiB")


def test_hooks_and_the_runners_own_files_apply(harrier, scratch):
    started = harrier.write(
        "started.sh", 'echo "started [$JOB_VARIABLE]"; echo FROM_HOOK=yes >> "$GITHUB_ENV"', scratch
    )
    completed = harrier.write("completed.js", "console.log('completed', process.env.GITHUB_JOB)", scratch)
    config = harrier.write("harrier.toml", f'[jobs]\ncompleted_hook = "{completed.name}"\n', scratch)
    harrier.state.mkdir()
    (harrier.state / ".env").write_text(f"\ufeffSITE=a=b\r\nDROPPED=\r\nACTIONS_RUNNER_HOOK_JOB_STARTED={started}\r\n")
    (harrier.state / ".path").write_text(f"/opt/site/bin:{harrier.environment['PATH']}\r\n")
    (harrier.state / ".setup_info").write_text('[{"group": "Image", "detail": "build 7"}]')
    output = harrier.run_steps(
        """
        - run: echo "step $SITE ${DROPPED-unset} $FROM_HOOK ${PATH%%:*}"; exit 1
    """,
        "--config",
        config,
        expect=1,
        env={"DROPPED": "1"},
    )
    assert_in_order(
        output, "##[group]Image\nbuild 7", "started []", "step a=b unset yes /opt/site/bin", "completed test"
    )


def test_only_the_operator_can_let_a_daemon_stay(harrier, scratch):
    steps = f"""
        - run: |
            RUNNER_TRACKING_ID=mine sleep 600 >/dev/null 2>&1 &
            echo $! > {scratch}/pids
            sleep 600 >/dev/null 2>&1 &
            echo $! >> {scratch}/pids
            for pid in $(cat {scratch}/pids); do until grep -qx sleep /proc/$pid/comm; do :; done; done
    """
    allowing = ["--config", harrier.write("harrier.toml", "[jobs]\nallow_daemons = true\n", scratch)]
    for flags, expected in [([], [False, False]), (allowing, [True, False])]:
        harrier.run_steps(steps, *flags)
        pids = (scratch / "pids").read_text().split()
        assert [is_running(pid) for pid in pids] == expected
    harrier.run_steps(f"- run: kill {pids[0]}")
    wait_for(lambda: not is_running(pids[0]))


def test_jobs_use_the_operators_tools_and_install_apart(harrier, scratch):
    harrier.write("tools/Python/3.12.1/x64/python", "given", scratch)
    harrier.write("tools/Python/3.12.1/x64.complete", "", scratch)
    harrier.write("tools/Python/3.13.0/x64/python", "half installed", scratch)
    workflow = harrier.workflow(
        f"""
        on: push
        jobs:
          test:
            runs-on: self-hosted
            strategy: {{matrix: {{n: [1, 2]}}}}
            steps:
              - run: |
                  cd "$RUNNER_TOOL_CACHE/Python"
                  test "$(cat 3.12.1/x64/python)" = given -a -e 3.12.1/x64.complete
                  mkdir 3.13.0; touch {scratch}/${{{{ matrix.n }}}}
                  until [ -e {scratch}/1 -a -e {scratch}/2 ]; do sleep 0.05; done
    """
    )
    harrier.call("run", workflow, env={"RUNNER_TOOL_CACHE": str(scratch / "tools")})
    harrier.run_steps('- run: test -d "$RUNNER_TOOL_CACHE/Python/3.13.0"')
