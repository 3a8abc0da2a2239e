"""What is timed. Each feature sets its scene, does its work under `timed`, and checks the result."""

import queue
from collections.abc import Callable
from contextlib import ExitStack
from decimal import Decimal
from functools import partial
from itertools import count
from typing import NamedTuple

from audit import add_refunds
from callers import AGENTS, CALLERS, PATIENCE_SECONDS, WITH_MESSAGES, WITH_PICTURES, WORKER, AgentSync, GateSync
from photos import png
from shop import order
from staff import BY, DECIDERS, IN_THREADS, OPERATORS

from signoff.approvals import Worker
from signoff.approvals.briefing.briefing import brief

# How many actions the small ledger starts with.
LEDGER = 400
PRICE = Decimal("1.50")

FEATURES = []
_numbers = count()


class Feature(NamedTuple):
    """`size` is that of the small input, in `unit`s. `options` gives the shop's for a size."""

    name: str
    run: Callable
    interfaces: dict
    size: int
    unit: str
    options: Callable


def feature(interfaces, size=20, unit="order lines", options=lambda size: {}):
    def add(run):
        FEATURES.append(Feature(run.__name__.replace("_", " "), run, interfaces, size, unit, options))

    return add


def check(caller, status, paid):
    action = caller.shop.action_of(caller.user)
    assert action.status == status, action
    assert caller.shop.paid == ([paid] if paid else []), caller.shop.paid
    return action


def approve_and_wake(caller, **edit):
    caller.shop.inbox.approve(caller.shop.action_of(caller.user).id, by=BY, **edit)
    assert caller.wake()


def waiting(shop, size=1, *, tool="refund", turns=0, picture=None, kind=GateSync):
    """The action of a new customer's call. Its user and its thread have one name."""
    with kind(shop) as caller:
        caller.start(turns)
        caller.ask(tool, order(size), picture)
        return shop.action_of(caller.user)


@feature(CALLERS)
def plain_call(caller, size, timed):
    caller.start()
    with timed:
        assert caller.ask("pay", order(size))
    check(caller, "succeeded", size * PRICE)


@feature(CALLERS, 500, "rows")
def large_result(caller, size, timed):
    caller.start()
    with timed:
        assert caller.ask("export", {"rows": size})
    assert check(caller, "succeeded", None).result == order(size)


@feature(CALLERS, 30, "tools", lambda size: {"more_tools": size, "allow": lambda spec, context: True})
def many_tools(caller, size, timed):
    caller.start()
    with timed:
        assert caller.ask("pay", order(1))
    check(caller, "succeeded", PRICE)


@feature(CALLERS | WORKER)
def preview_and_approval(caller, size, timed):
    caller.start()
    with timed:
        assert not caller.ask("quoted_refund", order(size))
        approve_and_wake(caller)
    assert check(caller, "succeeded", size * PRICE).preview.amount == size * PRICE


@feature(CALLERS, LEDGER, "actions")
def budget(caller, size, timed):
    caller.start()
    with timed:
        assert caller.ask("credit", order(1))
    assert check(caller, "succeeded", PRICE).automatic


@feature(CALLERS | WORKER)
def confirm(caller, size, timed):
    caller.start()
    with timed:
        assert not caller.ask("charge", order(size))
        caller.shop.inbox.confirm(caller.shop.action_of(caller.user).id, by=caller.user)
        assert caller.wake()
    check(caller, "succeeded", size * PRICE)


@feature(CALLERS | WORKER)
def edit(caller, size, timed):
    caller.start()
    assert not caller.ask("refund", order(size))
    with timed:
        approve_and_wake(caller, args=order(size, "1"))
    check(caller, "succeeded", size)


@feature(CALLERS)
def reject(caller, size, timed):
    caller.start()
    assert not caller.ask("refund", order(size))
    with timed:
        caller.shop.inbox.reject(caller.shop.action_of(caller.user).id, by=BY, reason="It is too late.")
        assert caller.wake()
    check(caller, "rejected", None)


@feature(CALLERS | WORKER, LEDGER, "actions")
def pause_and_unpause(caller, size, timed):
    caller.start()
    with timed:
        caller.shop.inbox.pause(by=BY)
        assert not caller.ask("pay", order(1))
        caller.shop.inbox.unpause(by=BY)
        assert caller.wake()
    check(caller, "succeeded", PRICE)


@feature(CALLERS)
def accept_and_settle(caller, size, timed):
    caller.start()
    with timed:
        assert caller.ask("transfer", order(size))
        caller.gate.settle(caller.shop.action_of(caller.user).id, happened=True, result=order(size))
    check(caller, "succeeded", size * PRICE)


@feature(CALLERS | WORKER)
def reconcile(caller, size, timed):
    caller.start()
    with timed:
        assert caller.ask("wire", order(size)) or caller.wake()
    assert check(caller, "succeeded", size * PRICE).result == {"found": size}


@feature(CALLERS, options=lambda size: {"notify": True})
def notification(caller, size, timed):
    caller.start()
    with timed:
        assert not caller.ask("refund", order(size))
        heard = caller.shop.heard.get(timeout=PATIENCE_SECONDS)
    assert heard.action.id == check(caller, "pending", None).id


@feature(WITH_MESSAGES, 15, "turns")
def conversation(caller, size, timed):
    caller.start(size)
    with timed:
        assert not caller.ask("refund", order(1))
        approve_and_wake(caller)
    assert "Where is my parcel?" in str(brief(caller.shop.inbox, check(caller, "succeeded", PRICE).id).as_dict())


@feature(WITH_PICTURES, 200, "KB")
def picture(caller, size, timed):
    caller.start()
    content = png(padding=size * 1000)
    with timed:
        assert not caller.ask("refund", order(1), content)
        approve_and_wake(caller)
    check(caller, "succeeded", PRICE)


@feature(AGENTS, 15, "turns")
def hand_off(caller, size, timed):
    caller.start(size)
    with timed:
        caller.ask("call_staff", {})
    assert caller.agent.threads(user=caller.user)[0].status == "handoff"


@feature({"worker": GateSync}, 10, "actions")
def backlog(caller, size, timed):
    for _ in range(size):
        caller.shop.inbox.approve(waiting(caller.shop).id, by=BY)
    outcomes = queue.SimpleQueue()
    with ExitStack() as stack, timed:
        stack.enter_context(Worker(caller.gate, on_run=outcomes.put))
        assert all(outcomes.get(timeout=PATIENCE_SECONDS).status == "succeeded" for _ in range(size))


def decision(staff, action, status, timed, verb, **fields):
    with timed:
        staff.decide(verb, action.id, **fields)
    assert staff.inbox.get(action.id).status == status
    if status == "approved":
        staff.inbox.cancel(action.id, by=BY)


@feature(DECIDERS)
def staff_approve(staff, size, timed):
    decision(staff, waiting(staff.shop, size), "approved", timed, "approve")


@feature(DECIDERS)
def staff_edit(staff, size, timed):
    decision(staff, waiting(staff.shop, size), "approved", timed, "approve", args=order(size, "1"))


@feature(DECIDERS)
def staff_reject(staff, size, timed):
    decision(staff, waiting(staff.shop, size), "rejected", timed, "reject")


@feature(DECIDERS)
def staff_resolve(staff, size, timed):
    decision(staff, waiting(staff.shop, size, tool="transfer"), "succeeded", timed, "resolve", happened=True)


@feature(OPERATORS)
def staff_confirm(staff, size, timed):
    action = waiting(staff.shop, size, tool="charge")
    decision(staff, action, "approved", timed, "confirm", by=action.user)


@feature(DECIDERS, LEDGER, "actions")
def staff_pause(staff, size, timed):
    with timed:
        staff.switch("pause")
        assert staff.inbox.pauses()
        staff.switch("unpause")
    assert not staff.inbox.pauses()


@feature(DECIDERS)
def listing_of_50(staff, size, timed):
    while staff.inbox.count() < 50:
        waiting(staff.shop, size)
    with timed:
        found = staff.find()
    assert found.count("act_") >= 50


@feature(DECIDERS, LEDGER, "actions")
def search(staff, size, timed):
    action = waiting(staff.shop)
    with timed:
        found = staff.find(action.user)
    assert action.id in found


@feature(DECIDERS)
def case_with_long_arguments(staff, size, timed):
    action = waiting(staff.shop, size, kind=AgentSync)
    with timed:
        found = staff.show(action.id)
    assert action.id in found


@feature(DECIDERS, 15, "turns")
def case_with_long_conversation(staff, size, timed):
    action = waiting(staff.shop, turns=size)
    with timed:
        found = staff.show(action.id)
    assert action.id in found


def busy_customer(shop, rows):
    """Fifty reports and fifty refunds, the last of which is returned."""
    for number in range(50 * (not shop.inbox.count())):
        shop.gate.call("export", {"rows": rows + number}, key=f"report-{number}", user="busy")
        shop.gate.call("refund", order(rows // 10, first=number), key=f"refund-{number}", user="busy")
    return shop.action_of("busy")


@feature(DECIDERS, 300, "rows a result")
def case_of_busy_customer(staff, size, timed):
    action = busy_customer(staff.shop, size)
    with timed:
        found = staff.show(action.id)
    assert action.id in found


@feature(DECIDERS, 300, "rows a result")
def listing_and_pause_when_busy(staff, size, timed):
    action = busy_customer(staff.shop, size)
    with timed:
        found = staff.find()
        staff.switch("pause")
        staff.switch("unpause")
    assert action.id in found


@feature(IN_THREADS, 15, "turns")
def take_over_and_transcript(staff, size, timed):
    thread = waiting(staff.shop, turns=size, kind=AgentSync).thread_id
    with timed:
        staff.join(thread, "This is Bob.")
        found = staff.transcript(thread)
    assert "This is Bob." in found
    staff.agent.resume(thread)


@feature(IN_THREADS, 200, "KB")
def view_picture(staff, size, timed):
    content = png(padding=size * 1000)
    thread = waiting(staff.shop, picture=content, kind=AgentSync).thread_id
    with timed:
        assert staff.picture(thread) == content


@feature(OPERATORS, 10, "actions")
def forget(staff, size, timed):
    user = f"leaver-{next(_numbers)}"
    for number in range(size):
        staff.shop.gate.call("export", {"rows": number}, key=str(number), user=user)
    with timed:
        staff.forget(user)
    assert not staff.inbox.history(user=user)


@feature(OPERATORS, LEDGER, "actions")
def policy_replay(staff, size, timed):
    with timed:
        assert staff.replay() == size


@feature(OPERATORS, LEDGER, "actions")
def audit_verify(staff, size, timed):
    with timed:
        assert staff.verify()


@feature(OPERATORS, 30, "actions")
def prune(staff, size, timed):
    staff.prune()
    staff.inbox.database.write(partial(add_refunds, range(size)))
    with timed:
        staff.prune()
    assert not staff.inbox.history(tool="refund_order")
