"""Pausing, revoking, pruning and forgetting race with the work, and neither deadlock it nor let any slip by."""

import itertools
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from proofs.rig.callers import call_refund, call_together
from proofs.rig.processes import only_postgresql, until
from proofs.rig.shop import ANY_REFUND, quote, sql
from proofs.rig.tap import tapped

from signoff.approvals import ApprovalError, AuditLog, Budget, Rule, Worker, forget, prune
from signoff.approvals.tokens import Approvers
from signoff.graph import RunError


def starts_during_a_pause(db):
    paused, found = False, 0
    for (event,) in sql(db, "SELECT event FROM signoff_audit ORDER BY seq"):
        paused = {"paused": True, "unpaused": False}.get(event, paused)
        found += paused and event == "started"
    return found


def test_nothing_starts_during_a_pause_and_everything_after_it(gate_for, gate_process, journal, any_db, no_backoff):
    gate, other = gate_for(policy=ANY_REFUND), gate_process(lease=30, policy=ANY_REFUND)
    other.do(call_refund, "first")
    with Worker(gate), ThreadPoolExecutor(1) as pool:
        other.start(call_together, [{"order": f"there {n}"} for n in range(12)])
        calling = pool.submit(call_together, gate, [{"order": f"here {n}"} for n in range(12)])
        while (paid := len(journal.rows("refund"))) < 20:
            gate.inbox.pause(by="olga")
            until(lambda: gate.inbox.count(status="held") or len(journal.rows("refund")) == 25)
            gate.inbox.unpause(by="olga")
            # The next pause should come while actions are starting, not before the worker has woken.
            until(lambda: len(journal.rows("refund")) > paid)
        calling.result(), other.result()
        until(lambda: gate.inbox.count(status="succeeded") == 25)
    assert (starts_during_a_pause(any_db), len(journal.rows("refund"))) == (0, 25)


@only_postgresql
def test_no_mix_of_callers_approvers_and_operators_deadlocks(shop, journal, any_db, caplog):
    """PostgreSQL breaks a deadlock by failing a transaction, so here any `StorageError` fails the test.

    `RACE_SECONDS=60` in the environment makes it last longer.
    """
    budget = Rule(approvals=0, budgets=[Budget(1000, "USD", per="all")])
    policy = {"refund_order": lambda call: budget if call.args["amount"] == 1 else Rule(approvals=2)}
    agent, numbers, done = shop(policy=policy, preview=quote, notify=[ignore]), itertools.count(), threading.Event()
    gate, inbox, approvers = agent.gate, agent.inbox, Approvers(agent.inbox.database)

    def each(decide, status):
        for action in inbox.pending(status=status):
            with suppress(ApprovalError):
                decide(action.id)

    def call():
        number = next(numbers)
        call_refund(gate, str(number), user=f"user {number % 3}", amount=str(1 + number % 2))

    def chat():
        number = next(numbers)
        thread_id = agent.run(f"Refund {number}", user=f"user {number % 3}").thread_id
        with suppress(RunError):  # It may have been pruned or forgotten.
            agent.say(thread_id, "We are on it.", by="sam")

    def decide():
        each(lambda id: inbox.approve(id, by="bob"), "pending")
        each(lambda id: inbox.approve(id, by="carol"), "pending")
        each(lambda id: gate.settle(id, happened=True), "running")

    def switch():
        inbox.pause(by="olga")
        each(lambda id: call_refund(gate, **same_call(inbox.get(id))), "approved")
        inbox.unpause(by="olga")

    def revoke():
        approvers.add("carol")
        done.wait(0.1)
        approvers.revoke("carol")

    def repeat(work):
        try:
            while not done.is_set():
                with suppress(ApprovalError):
                    work()
                done.wait(0.02)
        finally:
            done.set()

    works = [call, chat, decide, switch, revoke, lambda: prune(inbox, timedelta()), lambda: forget(inbox, "user 0")]
    with Worker(agent), ThreadPoolExecutor(len(works)) as pool:
        running = [pool.submit(repeat, work) for work in works]
        done.wait(float(os.environ.get("RACE_SECONDS", 2)))
        done.set()
        for future in running:
            future.result()
    assert "deadlock" not in caplog.text
    assert set(Counter(journal.rows("refund")).values()) <= {1}
    assert starts_during_a_pause(any_db) == 0
    assert AuditLog(any_db).verify()


def same_call(action):
    return {"order": action.args["order"], "user": action.user, "amount": str(action.args["amount"])}


def ignore(notification):
    """A receiver, so that notifications are queued and removed among the rest."""


@only_postgresql
def test_an_approval_that_overtakes_a_revocation_does_not_count(gate_for, journal):
    gate, statements = gate_for(), None
    approvers = Approvers(gate.inbox.database)
    bob = approvers.identify(approvers.add("bob"))
    action = call_refund(gate, "k1").action

    def approve_after_begin(point):
        if statements and point == "statement" and next(statements) == 1:
            gate.inbox.approve(action.id, by=bob)

    with tapped(approve_after_begin):
        operator = Approvers(gate_for().inbox.database)
        statements = itertools.count()
        operator.revoke("bob")
    assert (call_refund(gate, "k1").status, journal.keys("refund")) == ("waiting", [])
    assert "bob" in gate.inbox.get(action.id).cause
