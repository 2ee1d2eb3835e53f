"""Faults that can meet any call. Each takes the rig, and returns the batch of jobs that met it."""

import shutil
import signal

from fault_proxy import HangUp, Reply


def down(rig, call, forward):
    raise HangUp


def slow(rig, call, forward):
    rig.clock.sleep(rig.random.uniform(1, 20))
    return forward()


def silent(rig, call, forward):
    call.wait_until_given_up()


def rate_limited(rig, call, forward):
    return Reply(429, {"message": "Slow down."}, {"Retry-After": rig.random.randint(1, 10)})


def server_error(rig, call, forward):
    return Reply(rig.random.choice([500, 502, 503, 504]), b"<html><h1>Unicorn!</h1></html>")


def html_page(rig, call, forward):
    return Reply(200, b"<!DOCTYPE html><title>Sign in to this network</title>", {"Content-Type": "text/html"})


def half_a_reply(rig, call, forward):
    reply = forward()
    reply.is_cut_in_half = True
    return reply


def lost_reply(rig, call, forward):
    forward()
    raise HangUp


def token_expired(rig, call, forward):
    return Reply(401, {"message": "The token has expired."})


def at_every_call(misbehave, share=0.15):
    """It meets the first call of each kind, and that share of the others."""

    def fault(rig):
        met = set()
        # These bring about the calls that renew a scale set's session and that remove an unused runner.
        provocations = {"GET messages": token_expired, "POST generatejitconfig": lost_reply}

        def now_and_then(call, forward):
            if call.kind in met and call.kind in provocations:
                return provocations.pop(call.kind)(rig, call, forward)
            if call.kind in met and rig.random.random() > share:
                return forward()
            met.add(call.kind)
            rig.tally[misbehave.__name__, call.kind] += 1
            return misbehave(rig, call, forward)

        jobs = rig.make_jobs()
        jobs[0].uses_action = True
        # More than one block.
        jobs[1].lines = 40_000
        shutil.rmtree(rig.harrier.state / "actions", ignore_errors=True)
        rig.set_speed(50)
        with rig.faulty(now_and_then):
            # For the calls that register, and that close and open sessions.
            rig.change_config()
            rig.restart_daemon(signal.SIGTERM)
            batch = rig.submit(jobs)
            batch.open_gate()
            rig.wait_for(batch.is_over, "the jobs")
        return batch

    fault.__name__ = misbehave.__name__
    return fault


def five_minute_outage(rig):
    jobs = rig.make_jobs()
    jobs[0].lines = 60_000
    batch = rig.submit(jobs)
    batch.wait_until_seats_are_taken()
    rig.set_speed(50)
    with rig.faulty(lambda call, forward: down(rig, call, forward)):
        rig.pause()
        batch.open_gate()
        rig.clock.sleep(300)
    return batch


AT_EVERY_CALL = [
    *map(at_every_call, [down, slow, rate_limited, server_error, html_page, half_a_reply, lost_reply]),
    at_every_call(silent, share=0.02),
]
FAULTS = [*AT_EVERY_CALL, five_minute_outage]
