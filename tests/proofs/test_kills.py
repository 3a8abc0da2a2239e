"""A process is killed before and after each commit of a refund, and inside the tool. Another carries on."""

import signal
from contextlib import suppress

import pytest
from proofs.rig.customers import messages, refund_workflow
from proofs.rig.processes import around_the_tool, until
from proofs.rig.shop import events

from signoff.graph import LeaseLost


def points_of_a_refund(process, journal):
    """Every point that the workflow passes when nothing goes wrong."""
    assert process().do(refund_workflow, journal, "unharmed").status == "done"
    points = [point for (point,) in journal.rows("reached")]
    assert {"before commit 10", "after commit 10", "before paying 1", "after paying 1"} <= set(points)
    return {point.replace(" ", "-"): point for point in points}


def recover(agent):
    """What a worker does: no client repeats anything."""

    def all_at_rest():
        agent.resume_ready()
        return all(thread.status in ("waiting", "done") for thread in agent.threads())

    until(all_at_rest)
    agent.resume_ready()


def said(agent, order):
    known = order in [thread.id for thread in agent.threads()]
    return [message["content"] for message in agent.history(order) if message["role"] == "user"] if known else []


def check_recovered(agent, journal, order):
    accepted = journal.keys("accepted", order)
    assert said(agent, order)[: len(accepted)] == accepted, f"a message was lost at {order}"
    assert set(journal.keys("refund", order)) <= set(journal.keys("approving", order)), f"unapproved at {order}"
    for action in map(agent.inbox.get, journal.keys("approved", order)):
        assert (action.decided_by, action.attempts > 0) == ("bob", True), f"a decision was lost at {order}"


def finish(agent, journal, order):
    """The client starts over, and a person settles any doubt by the journal. Says which actions needed that."""
    run, doubted = refund_workflow(agent, journal, order), []
    while run.pending:
        [action] = run.pending
        kind = "refund" if action.tool == "refund_order" else "email"
        agent.inbox.resolve(action.id, by="carol", happened=bool(journal.keys(kind, order)))
        run, doubted = agent.resume(order), [*doubted, kind]
    assert (run.status, run.reply, said(agent, order)) == ("done", "Noted.", messages(order)), order
    return doubted


def check_effects(agent, journal, db, order, idempotent):
    refund, email = agent.resume(order).actions
    payments = journal.keys("refund", order)
    if idempotent:
        assert (refund.status, set(payments)) == ("succeeded", {refund.id}), order
        assert len(payments) <= refund.attempts, order
    else:
        assert payments == [refund.id] * (refund.status == "succeeded"), order
    assert journal.keys("email", order) == [email.id] * (email.status == "succeeded"), order
    assert events(db, refund)[:3] == ["proposed", "approved", "started"], order
    assert events(db, refund).count("started") == refund.attempts, order


@pytest.mark.parametrize("idempotent", [False, True], ids=["plain", "idempotent"])
def test_a_kill_at_any_point_repeats_nothing_and_loses_nothing(shop, process, journal, any_db, idempotent):
    agent = shop(idempotent=idempotent)
    points = points_of_a_refund(process, journal)
    names = list(points.values())
    if idempotent and any_db.startswith("postgresql"):
        # Elsewhere the workflow is the same as with a plain tool.
        points = {order: point for order, point in points.items() if point in around_the_tool(names, margin=1)}
    doomed = [
        process(at=point, idempotent=idempotent).start(refund_workflow, journal, order)
        for order, point in points.items()
    ]
    for each in doomed:
        each.killed()

    recover(agent)
    in_doubt = []
    for order in points:
        check_recovered(agent, journal, order)
        if "refund" in finish(agent, journal, order):
            in_doubt.append(points[order])
        check_effects(agent, journal, any_db, order, idempotent)

    assert in_doubt == ([] if idempotent else around_the_tool(names))


def test_a_freeze_between_any_two_commits_repeats_nothing_and_overwrites_nothing(shop, process, journal, any_db):
    agent = shop()
    points = {order: point for order, point in points_of_a_refund(process, journal).items() if "after commit" in point}
    sleepers = {
        order: process(at=point, fate=signal.SIGSTOP).start(refund_workflow, journal, order).frozen()
        for order, point in points.items()
    }
    recover(agent)
    for order, sleeper in sleepers.items():
        check_recovered(agent, journal, order)
        finish(agent, journal, order)
        history = agent.history(order)
        with suppress(LeaseLost):
            sleeper.thaw().result()
        assert agent.history(order) == history, order
        check_effects(agent, journal, any_db, order, idempotent=False)
