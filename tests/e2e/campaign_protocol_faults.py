"""Faults of sessions, tokens and messages. Each takes the rig, and returns the batch of jobs that met it."""

import json
import signal

from campaign_rig import SEATS
from fault_proxy import Reply

POLL = "GET message"


def broker_error(status, kind):
    return Reply(status, {"source": "actions-broker-listener", "errorKind": kind, "errorMessage": f"It is {kind}."})


def message(kind, body):
    return Reply(200, {"messageId": 1, "messageType": kind, "body": json.dumps(body)})


def is_message(reply, kind):
    return reply.status == 200 and f'"{kind}"'.encode() in reply.body


def answer_polls_of_running_jobs(rig, reply):
    batch, left = rig.submit(), [reply] * 2 * len(SEATS)
    batch.wait_until_seats_are_taken()
    rig.set_speed(50)
    with rig.faulty(lambda call, forward: left.pop() if call.kind == POLL and left else forward()):
        rig.wait_for(lambda: not left, "the polls")
    return batch


def expired_session(rig):
    return answer_polls_of_running_jobs(rig, broker_error(400, "RunnerSessionInvalid"))


def expired_token(rig):
    return answer_polls_of_running_jobs(rig, Reply(401, {"message": "The token has expired."}))


def unknown_message(rig):
    return answer_polls_of_running_jobs(rig, message("SomethingNew", {"of": [2031]}))


def refuse_for_a_while(rig, kind, reply, state):
    with rig.faulty(lambda call, forward: reply if call.kind == kind else forward()):
        rig.restart_daemon(signal.SIGTERM)
        batch = rig.submit()
        rig.wait_for_state(state)
        until = rig.clock.now() + 600
        rig.wait_for(lambda: rig.clock.now() > until, "ten minutes")
    return batch


def lasting_session_conflict(rig):
    return refuse_for_a_while(rig, "POST session", broker_error(409, "RunnerSessionConflict"), "session_conflict")


def refused_version(rig):
    return refuse_for_a_while(rig, POLL, broker_error(403, "RunnerVersionTooOld"), "version_refused")


def wrong_clock(rig):
    batch = rig.submit()
    batch.wait_until_seats_are_taken()
    rig.clock.set_host_wrong_by(rig.random.choice([-1, 1]) * rig.random.randint(1, 12) * 3600)
    # Only a new token shows it.
    rig.restart_daemon(signal.SIGTERM)
    batch.open_gate()
    rig.wait_for_state("wrong_clock")
    rig.clock.set_host_wrong_by(0)
    return batch


def run_through(rig, fault, meanwhile=None):
    with rig.faulty(fault):
        batch = rig.submit()
        if meanwhile:
            meanwhile(batch)
        batch.open_gate()
        rig.wait_for(batch.is_over, "the jobs")
    return batch


def job_delivered_twice(rig):
    again = {}

    def repeat(call, forward):
        if call.kind != POLL:
            return forward()
        session = call.query["sessionId"]
        if again.get(session):
            return again[session].pop()
        reply = forward()
        if is_message(reply, "RunnerJobRequest"):
            again[session] = [reply] * rig.random.randint(1, 3)
        return reply

    return run_through(rig, repeat)


def second_job_while_one_runs(rig):
    """Every offer also goes to the next runner that says it is busy."""
    offers = []

    def misdeliver(call, forward):
        if call.kind == POLL and call.query["status"] == "Busy" and offers:
            return offers.pop(0)
        reply = forward()
        if call.kind == POLL and is_message(reply, "RunnerJobRequest"):
            offers.append(reply)
        return reply

    return run_through(rig, misdeliver, lambda batch: batch.wait_until_seats_are_taken())


def job_delivered_as_the_poll_is_aborted(rig):
    """Offers are held back, and go out while their runners close their sessions."""
    is_holding = True

    def hold(call, forward):
        reply = forward()
        while is_holding and call.kind == POLL and is_message(reply, "RunnerJobRequest"):
            rig.clock.sleep(0.01)
        return reply

    def abort_polls(batch):
        nonlocal is_holding
        rig.pause(0.2)
        rig.harrier.call("drain")
        rig.pause(0.1)
        is_holding = False
        for command in "resume", "drain", "resume":
            rig.pause(0.2)
            rig.harrier.call(command)

    return run_through(rig, hold, abort_polls)


def endless_cancellation(rig):
    """It goes on into the next jobs, whenever a poll has nothing else to bring."""
    cancellations = {}

    def repeat(call, forward):
        session = call.query.get("sessionId")
        if call.kind == POLL and session in cancellations and call.query["status"] == "Busy":
            return cancellations[session]
        reply = forward()
        if call.kind == POLL and is_message(reply, "JobCancellation"):
            cancellations[session] = reply
        return reply

    with rig.faulty(repeat):
        batch = rig.submit()
        for job in batch.jobs.values():
            job.may_end_as = {"cancelled": ""}
        for job in batch.wait_until_seats_are_taken():
            job.may_end_as, job.fewest_lines = {"cancelled": "The operation was canceled."}, job.lines // 2
        batch.cancel()
        rig.wait_for(batch.is_over, "the cancellation")
        following = rig.submit(rig.make_jobs(len(SEATS)))
        following.wait_until_seats_are_taken()
        rig.clock.sleep(20)
        following.open_gate()
        rig.wait_for(following.is_over, "the next jobs")
    return batch, following


def vanishing_job(rig):
    """The server ends jobs and tells nobody: one while it runs, and one as its runner reports it."""
    batch = rig.submit()
    while_running, at_its_end = rig.random.sample(batch.wait_until_seats_are_taken(), 2)
    records = [json.loads(file.read_text()) for file in rig.harrier.state.glob("*/*/job.json")]
    records = {record["display_name"]: record for record in records}

    def end_on_server(job):
        job.may_end_as, record = {"cancelled": ""}, records[job.name]
        report = {"planId": record["plan_id"], "jobId": record["job_id"], "conclusion": "canceled"}
        rig.wire.call("POST", "/run/completejob", report, record["token"], expect=204)

    def end_first(call, forward):
        if call.kind == "POST completejob" and call.json["jobId"] == records[at_its_end.name]["job_id"]:
            end_on_server(at_its_end)
        return forward()

    end_on_server(while_running)
    rig.wait_for(lambda: while_running.name not in rig.workers(), "its worker to notice")
    with rig.faulty(end_first):
        batch.open_gate()
        rig.wait_for(batch.is_over, "the jobs")
    return batch


FAULTS = [
    expired_session,
    expired_token,
    lasting_session_conflict,
    wrong_clock,
    refused_version,
    job_delivered_twice,
    second_job_while_one_runs,
    job_delivered_as_the_poll_is_aborted,
    endless_cancellation,
    vanishing_job,
    unknown_message,
]
