"""A gate's caller or worker is killed or frozen at each commit of a refund, and inside the tool. Another resumes."""

import signal
from functools import partial

import pytest
from proofs.rig.callers import approved_refund, call_refund, call_workflow, work_once
from proofs.rig.processes import around_the_tool, only_sqlite, until
from proofs.rig.shop import events, look_in, shop_tools

from signoff.approvals import AuditLog, Gate, Worker
from signoff.tools import Registry


def points_passed(journal):
    points = [point for (point,) in journal.rows("reached")]
    assert {"before commit 3", "after commit 3", "check 1", "before paying 1", "after paying 1"} <= set(points)
    return points


def at_rest(gate):
    """What a worker does: no caller repeats anything."""
    with Worker(gate):
        until(lambda: not any(action.status in ("approved", "running") for action in gate.inbox.history()))


def settle_doubts(gate, journal):
    """A person settles any doubt by the journal. Says for which orders a refund needed that."""
    doubted = gate.inbox.pending(status="unknown")
    for action in doubted:
        kind = "refund" if action.tool == "refund_order" else "email"
        gate.inbox.resolve(action.id, by="carol", happened=action.id in journal.keys(kind, action.args["order"]))
    return {action.args["order"] for action in doubted if action.tool == "refund_order"}


def check_nothing_lost(gate, journal, order):
    assert set(journal.keys("refund", order)) <= set(journal.keys("accepted", order)), f"unapproved at {order}"
    for action in map(gate.inbox.get, journal.keys("approved", order)):
        assert (action.approvals[0].by, action.attempts > 0) == ("bob", True), f"a decision was lost at {order}"


def check_refund(outcome, journal, db, idempotent=False):
    refund = outcome.action
    order = refund.args["order"]
    payments = journal.keys("refund", order)
    assert outcome.status == ("succeeded" if payments else "failed"), order
    assert set(payments) <= {refund.id} and len(payments) <= refund.attempts, order
    assert payments if idempotent else refund.attempts == 1, order
    assert events(db, refund)[:3] == ["proposed", "approved", "started"], order
    assert events(db, refund).count("started") == refund.attempts, order


def check_workflow(gate, journal, db, order, idempotent=False):
    """The caller starts over with the same keys."""
    refund, email = call_workflow(gate, journal, order)
    check_refund(refund, journal, db, idempotent)
    assert set(journal.keys("accepted", order)) == {refund.action.id}, order
    assert journal.keys("email", order) == [email.action.id] * (email.status == "succeeded"), order
    assert email.status in ("succeeded", "failed"), order


@pytest.mark.parametrize(
    ("any_db", "idempotent"), [("sqlite", False), ("postgresql", False), ("sqlite", True)], indirect=["any_db"]
)
def test_a_caller_killed_at_any_point_repeats_nothing_and_loses_nothing(
    gate_for, gate_process, journal, any_db, idempotent
):
    gate = gate_for(idempotent=idempotent)
    gate_process().do(call_workflow, journal, "unharmed")
    points = around_the_tool(points_passed(journal), margin=1) if idempotent else points_passed(journal)
    doomed = [gate_process(at=point, idempotent=idempotent).start(call_workflow, journal, point) for point in points]
    for each in doomed:
        each.killed()

    at_rest(gate)
    assert settle_doubts(gate, journal) == set([] if idempotent else around_the_tool(points))
    for order in points:
        check_nothing_lost(gate, journal, order)
        check_workflow(gate, journal, any_db, order, idempotent)
    assert AuditLog(any_db).verify()


def test_a_caller_frozen_between_any_two_commits_repeats_nothing(gate_for, gate_process, journal, any_db):
    gate = gate_for()
    gate_process().do(call_workflow, journal, "unharmed")
    points = [point for point in points_passed(journal) if "after commit" in point or "check" in point]
    sleepers = {
        point: gate_process(at=point, fate=signal.SIGSTOP).start(call_workflow, journal, point).frozen()
        for point in points
    }
    at_rest(gate)
    settle_doubts(gate, journal)
    for order, sleeper in sleepers.items():
        check_nothing_lost(gate, journal, order)
        check_workflow(gate, journal, any_db, order)
        before = gate.inbox.history()
        sleeper.thaw().result()
        assert gate.inbox.history() == before, order
        check_workflow(gate, journal, any_db, order)
    assert AuditLog(any_db).verify()


def strike_workers(gate, gate_process, journal, wanted, fate, **options):
    """Have one worker after another take an approved refund, each as far as one of the `wanted` points."""
    approved_refund(gate, "unharmed")
    assert gate_process(**options).do(work_once).status == "succeeded"
    points, struck, doubted = points_passed(journal), {}, set()
    for point in filter(wanted, points):
        action = approved_refund(gate, point)
        struck[point] = worker = gate_process(at=point, fate=fate, **options).start(work_once)
        worker.killed() if fate == signal.SIGKILL else worker.frozen()
        at_rest(gate)
        assert gate.inbox.get(action.id).attempts, point
        doubted |= settle_doubts(gate, journal)
    return points, struck, doubted


@pytest.mark.parametrize(
    ("any_db", "idempotent"), [("sqlite", False), ("postgresql", False), ("postgresql", True)], indirect=["any_db"]
)
def test_a_worker_killed_at_any_point_repeats_nothing_and_loses_nothing(
    gate_for, gate_process, journal, any_db, idempotent
):
    gate = gate_for(idempotent=idempotent)
    wanted = (lambda point: "paying" in point) if idempotent else bool
    points, struck, doubted = strike_workers(gate, gate_process, journal, wanted, signal.SIGKILL, idempotent=idempotent)
    assert doubted == set([] if idempotent else around_the_tool(points))
    for order in struck:
        check_refund(call_refund(gate, order), journal, any_db, idempotent)


def test_a_frozen_worker_repeats_nothing_and_records_what_it_did_when_it_wakes(gate_for, gate_process, journal, any_db):
    gate = gate_for()
    points, sleepers, doubted = strike_workers(
        gate, gate_process, journal, lambda at: "before commit" not in at, signal.SIGSTOP
    )
    assert doubted == set(around_the_tool(points)[:-1])
    for sleeper in sleepers.values():
        sleeper.thaw()
    # Only one that was already inside the tool can still pay, and then the person's finding is corrected.
    until(lambda: call_refund(gate, "before paying 1").status == "succeeded")
    until(lambda: call_refund(gate, "after paying 1").action.result)
    for order in sleepers:
        check_refund(call_refund(gate, order), journal, any_db)
    assert journal.keys("refund", around_the_tool(points)[0]) == []


@only_sqlite
def test_after_a_kill_a_reconciler_settles_a_payment_but_not_its_absence(gate_for, gate_process, journal):
    gate = gate_for(reconcile=partial(look_in, journal))
    unpaid, paid = (approved_refund(gate, order) for order in "12")
    gate_process(at="before paying 1").start(call_refund, "1").killed()
    gate_process(at="after paying 1").start(call_refund, "2").killed()
    assert call_refund(gate, "2").status == "succeeded"
    with Worker(gate):
        until(lambda: "No such payment." in (gate.inbox.get(unpaid.id).cause or ""))
    assert (gate.inbox.get(unpaid.id).status, journal.rows("refund")) == ("unknown", [("2", paid.id)])


@only_sqlite
@pytest.mark.parametrize("fault", ["no tool", "allow crashes"])
def test_after_a_kill_a_faulty_process_holds_an_idempotent_refund_for_another(
    gate_for, gate_process, journal, any_db, fault
):
    gate = gate_for(idempotent=True)
    action = approved_refund(gate)
    gate_process(at="before paying 1", idempotent=True).start(call_refund, "1").killed()
    tools = Registry() if fault == "no tool" else shop_tools(journal, idempotent=True)
    with Gate(tools, db=any_db, allow=lambda tool, context: 1 / 0) as faulty, Worker(faulty):
        until(lambda: gate.inbox.get(action.id).held)
    at_rest(gate)
    assert (gate.inbox.get(action.id).status, journal.keys("refund")) == ("succeeded", [action.id])
