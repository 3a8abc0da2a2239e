"""Where nobody can know whether it happened, nothing is guessed, and whatever is learnt later is recorded."""

import pytest
from proofs.rig.callers import call_refund
from proofs.rig.processes import Stall, only_sqlite, until
from proofs.rig.shop import events, listen_to_announcements, pass_time, sql

from signoff.approvals import ApprovalError, Status
from signoff.approvals.ledger import outcomes, store
from signoff.graph import Agent
from signoff.tools import ToolError
from signoff.tools.execution import invocation

HOUR = 3600


def at(wanted, happening):
    return lambda point: happening() if point == wanted else None


def raising(*errors):
    """Raises these, one for each call, and then no more."""
    left = iter(errors)

    def raise_next():
        if error := next(left, None):
            raise error

    return raise_next


def slow_refund(shop, approved, ending=lambda: None):
    """An agent whose refund has timed out, the action, and a function that lets the refund end."""
    stall = Stall()
    # Without a check, the short timeout applies to the refund alone.
    agent = shop(timeout=0.05, check=None, reach=at("after paying", lambda: stall() or ending()))
    approved(agent)
    [action] = agent.resume("t1").pending
    assert (action.status, action.may_be_running) == ("unknown", True)
    until(stall.begun.is_set)
    return agent, action, stall.release.set


def test_a_tool_that_commits_and_then_times_out_runs_once_and_cannot_be_issued_again(shop, approved, server, journal):
    agent, action, let_it_end = slow_refund(shop, approved)
    for thread_id in ("t1", "t2"):
        agent.run("Refund 1", thread_id=thread_id, user="alice")
        assert "already made" in server.requests[-1]["messages"][-1]["content"]
    assert ([each.id for each in agent.inbox.history()], journal.keys("refund")) == ([action.id], [action.id])

    let_it_end()
    [run] = until(agent.resume_ready)
    assert (run.status, run.actions[0].status, run.actions[0].may_be_running) == ("done", "succeeded", False)
    assert "succeeded" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(("happened", "truth"), [(False, "succeeded"), (True, "failed")])
def test_a_late_result_that_contradicts_a_person_corrects_the_record(shop, approved, server, any_db, happened, truth):
    agent, action, let_it_end = slow_refund(shop, approved, raising(ToolError("Declined.") if happened else None))
    agent.inbox.resolve(action.id, by="carol", happened=happened)
    assert agent.resume("t1").status == "done"
    announced = listen_to_announcements(any_db)

    let_it_end()
    [run] = until(agent.resume_ready)
    assert (run.actions[0].status, events(any_db, action)[-2:]) == (truth, ["resolved", "corrected"])
    assert announced() == ["corrected", "reply"]
    assert f"is {truth}" in server.requests[-1]["messages"][-1]["content"]


@only_sqlite
def test_a_late_result_that_agrees_with_a_person_is_kept_quietly(shop, approved, any_db):
    agent, action, let_it_end = slow_refund(shop, approved)
    agent.inbox.resolve(action.id, by="carol", happened=True)
    announced = listen_to_announcements(any_db)
    let_it_end()
    assert "refunded" in until(lambda: agent.inbox.get(action.id).result)
    assert (events(any_db, action)[-1], announced()) == ("late_result", [])


@only_sqlite
def test_a_late_result_is_recorded_even_after_the_agent_has_closed(shop, approved, monkeypatch):
    monkeypatch.setattr(invocation, "GRACE_SECONDS", 0)
    agent, action, let_it_end = slow_refund(shop, approved)
    agent.close()
    let_it_end()
    other = shop()
    until(lambda: other.inbox.get(action.id).status == "succeeded")


@only_sqlite
def test_a_refusal_after_an_attempt_of_unknown_outcome_leaves_the_doubt(shop, approved, journal):
    troubles = raising(ConnectionResetError(), ToolError("Already refunded."))
    agent = shop(idempotent=True, reach=at("after paying", troubles))
    action = approved(agent)
    [doubtful] = agent.resume("t1").pending
    assert (doubtful.status, doubtful.attempts, journal.keys("refund")) == ("unknown", 2, [action.id] * 2)


@pytest.mark.parametrize(("refuser", "status"), [("check", "succeeded"), ("before paying", "unknown")])
@only_sqlite
def test_doubt_outlives_a_crash_so_a_retry_skips_the_check_and_cannot_fail(shop, process, approved, refuser, status):
    approved(shop(idempotent=True))
    process(at="after paying 1", idempotent=True).start(Agent.resume, "t1").killed()
    successor = shop(idempotent=True, reach=at(refuser, raising(ToolError("Already refunded."))))
    assert successor.resume("t1").actions[0].status == status


@pytest.mark.parametrize(("hours", "status", "calls"), [(23, "succeeded", 2), (25, "unknown", 1)])
def test_a_retry_comes_only_while_the_key_lives(shop, process, approved, journal, any_db, hours, status, calls):
    agent = shop(idempotent=True)
    action = approved(agent)
    process(at="after paying 1", idempotent=True).start(Agent.resume, "t1").killed()
    pass_time(any_db, hours * HOUR)
    assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == (status, [action.id] * calls)


@only_sqlite
def test_a_tool_that_became_idempotent_only_after_the_crash_is_not_retried(shop, process, approved, journal):
    agent = shop(idempotent=True)
    action = approved(agent)
    process(at="after paying 1", idempotent=False).start(Agent.resume, "t1").killed()
    assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == ("unknown", [action.id])


@only_sqlite
def test_a_tool_that_kills_every_process_is_given_up_after_its_attempts(shop, process, approved, journal, any_db):
    agent = shop(idempotent=True)
    action = approved(agent)
    for _ in range(3):
        process(at="after paying 1", idempotent=True).start(Agent.resume, "t1").killed()
        pass_time(any_db, 1)
    assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == ("unknown", [action.id] * 3)


def test_a_cancellation_during_the_last_check_stops_the_action(shop, approved, journal):
    action = approved(shop())
    agent = shop(reach=at("check", lambda: agent.inbox.cancel(action.id, by="carol")))
    assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == ("cancelled", [])


def test_an_action_starts_only_if_its_row_is_still_as_it_was_read(shop, approved, journal, any_db):
    approved(shop())
    by_hand = "UPDATE signoff_actions SET status = 'cancelled', ended_at = created_at"
    agent = shop(reach=at("check", lambda: sql(any_db, by_hand)))
    assert (agent.resume("t1").actions[0].status, journal.keys("refund")) == ("cancelled", [])


def test_the_ledger_refuses_a_move_from_a_stale_snapshot(shop, approved, any_db):
    agent = shop()
    action_id, database = approved(agent).id, agent.inbox.database
    action = database.write(lambda tx: store.read(tx, action_id))

    def start(action):
        return database.write(lambda tx: store.move(tx, action, "started", {"status": Status.RUNNING}))

    running = start(action)
    start(running)
    for stale in (action, running):
        with pytest.raises(ApprovalError):
            start(stale)
    assert events(any_db, action).count("started") == 2


@pytest.mark.parametrize("ending", ["pending", "rejected", "cancelled", "succeeded"])
def test_the_ledger_starts_only_an_approved_action(gate_for, ending):
    gate = gate_for()
    action, inbox = call_refund(gate).action, gate.inbox
    if decide := {"rejected": inbox.reject, "cancelled": inbox.cancel, "succeeded": inbox.approve}.get(ending):
        decide(action.id, by="bob")
    before = call_refund(gate).action
    with pytest.raises(ApprovalError):
        inbox.database.write(lambda tx: outcomes.start(tx, store.take(tx, action.id), 30))
    assert (before.status, inbox.get(action.id)) == (ending, before)
