"""Threads and processes race through one gate and its budgets."""

import asyncio
import threading
from collections import Counter

import pytest
from proofs.rig.callers import approve_and_call, approved_refund, call_refund, call_together
from proofs.rig.processes import PATIENCE, Stall, only_sqlite, until
from proofs.rig.shop import ANY_REFUND, quote

from signoff.approvals import Budget, Rule, Worker
from signoff.approvals.gate import leases
from signoff.tools import ToolError


def statuses(gate):
    return Counter(action.status for action in gate.inbox.history())


@pytest.mark.parametrize(
    ("any_db", "sync"), [("sqlite", True), ("sqlite", False), ("postgresql", True)], indirect=["any_db"]
)
def test_twenty_calls_of_one_user_run_side_by_side(gate_for, sync):
    all_inside = threading.Barrier(20, timeout=PATIENCE)
    gate = gate_for(policy=ANY_REFUND, check=None, reach=lambda point: point == "before paying" and all_inside.wait())

    async def together():
        calls = [gate.acall("refund_order", {"order": f"{n}", "amount": 1}, key=f"{n}", user="al") for n in range(20)]
        return await asyncio.gather(*calls)

    calls = [{"order": f"{n}", "user": "al"} for n in range(20)]
    outcomes = call_together(gate, calls) if sync else asyncio.run(together())
    assert [outcome.status for outcome in outcomes] == ["succeeded"] * 20


def test_processes_and_a_worker_racing_for_one_action_run_it_once(gate_for, gate_process, journal):
    gate, rivals = gate_for(), {name: gate_process(lease=30) for name in ("bob", "carol")}
    with Worker(gate):
        for order in "1234":
            action = call_refund(gate, order).action
            racing = [rival.start(approve_and_call, action, name) for name, rival in rivals.items()]
            assert sorted(rival.result()[0] for rival in racing) == [False, True]
            until(lambda order=order: call_refund(gate, order).status == "succeeded")
            assert journal.keys("refund", order) == [action.id]


@pytest.mark.parametrize("keys", ["same", "new"])
def test_one_call_sent_by_many_processes_at_once_is_one_action(gate_for, gate_process, journal, keys):
    gate, policy = gate_for(), ANY_REFUND if keys == "same" else None
    senders = [gate_process(lease=30, policy=policy) for _ in range(2)]
    for number, sender in enumerate(senders):
        sender.start(call_together, [{"key": None if keys == "same" else f"{number}-{n}"} for n in range(6)])
    ids = {outcome.action.id for sender in senders for outcome in sender.result()}
    [action] = gate.inbox.history()
    assert (ids, journal.keys("refund")) == ({action.id}, [action.id] * (keys == "same"))


def test_several_workers_report_each_outcome_once(gate_for, journal):
    gate, heard = gate_for(check=None), []
    actions = [approved_refund(gate, str(order)) for order in range(12)]
    with Worker(gate, on_run=heard.append), Worker(gate_for(check=None), on_run=heard.append):
        until(lambda: statuses(gate) == {"succeeded": 12})
    assert sorted((each.action.id, each.status) for each in heard) == [(each.id, "succeeded") for each in actions]
    assert sorted(key for _, key in journal.rows("refund")) == [action.id for action in actions]


def test_a_check_sees_the_result_of_the_same_users_other_refund(gate_for, journal):
    def once(args, context):
        if journal.keys("refund"):
            raise ToolError("Already refunded.")

    stall = Stall()
    gate = gate_for(check=once, reach=lambda point: point == "before paying" and stall())
    for amount in ("1", "2", "3"):
        approved_refund(gate, key=amount, amount=amount)
    with Worker(gate), Worker(gate_for(check=once, reach=lambda point: point == "before paying" and stall())):
        assert stall.begun.wait(PATIENCE)
        threading.Timer(0.2, stall.release.set).start()
        until(lambda: all(action.ended_at for action in gate.inbox.history()))
    assert (statuses(gate), len(journal.keys("refund"))) == ({"succeeded": 1, "failed": 2}, 1)


@only_sqlite
def test_an_action_behind_one_in_doubt_starts_soon_after_that_is_settled(gate_for, gate_process, no_backoff):
    gate = gate_for()
    first, second = (approved_refund(gate, key=amount, amount=amount) for amount in "12")
    gate_process(at="before paying 1").start(call_refund, key="1", amount="1").killed()
    assert call_refund(gate, key="1", amount="1").status == "unknown"
    with Worker(gate):
        until(lambda: gate.inbox.get(second.id).held)
        gate.inbox.resolve(first.id, by="carol", happened=False)
        until(lambda: gate.inbox.get(second.id).status == "succeeded")


def test_budgets_hold_across_threads_and_processes(gate_for, gate_process, journal):
    budgets = [Budget(30, "USD"), Budget(100, "USD", per="all")]
    options = {"policy": {"refund_order": Rule(approvals=0, budgets=budgets)}, "preview": quote, "check": None}
    gate, others = gate_for(**options), [gate_process(lease=30, **options) for _ in range(2)]

    def calls(source):
        return [{"order": f"{source}-{n}", "user": f"user {n % 4}", "amount": "10"} for n in range(8)]

    for source, other in enumerate(others):
        other.start(call_together, calls(source))
    outcomes = [*call_together(gate, calls("here")), *others[0].result(), *others[1].result()]
    paid = [outcome.action for outcome in outcomes if outcome.status == "succeeded"]
    assert (len(paid), len(journal.rows("refund")), statuses(gate)["pending"]) == (10, 10, 14)
    assert max(Counter(action.user for action in paid).values()) <= 3
    assert all(action.cause for action in gate.inbox.pending())


@only_sqlite
def test_a_pause_lifted_just_before_a_retry_does_not_delay_the_action(gate_for, any_db, monkeypatch):
    gate = gate_for(lease=1000)
    approved_refund(gate)
    gate.inbox.pause(by="olga")
    assert call_refund(gate).action.held
    change = leases.change

    def unpause_first(*arguments):
        monkeypatch.setattr(leases, "change", change)
        gate.inbox.unpause(by="olga")
        return change(*arguments)

    monkeypatch.setattr(leases, "change", unpause_first)
    assert call_refund(gate).status == "succeeded"
