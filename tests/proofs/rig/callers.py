"""What a gate's callers do, in this process or in others."""

import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from signoff.approvals import ApprovalError, Worker


def call_refund(gate, order="1", *, key=None, user=None, amount="59.90"):
    arguments = {"order": order, "amount": amount}
    return gate.call("refund_order", arguments, key=key or f"refund {order}", user=user or f"customer {order}")


def approved_refund(gate, order="1", **options):
    return gate.inbox.approve(call_refund(gate, order, **options).action.id, by="bob")


def call_workflow(gate, journal, order):
    """Call, approve, call again and write to the customer, noting what was acknowledged. It can start over."""
    action = call_refund(gate, order).action
    journal.add("accepted", order, action.id)
    with suppress(ApprovalError):
        gate.inbox.approve(action.id, by="bob")
    journal.add("approved", order, action.id)
    refund = call_refund(gate, order)
    return refund, gate.call("send_email", {"order": order}, key="email", user=f"customer {order}")


def work_once(gate):
    """Run a worker until it has an outcome."""
    outcomes = queue.SimpleQueue()
    with Worker(gate, on_run=outcomes.put):
        return outcomes.get()


def approve_and_call(gate, action, by):
    """Whether this approval was the one that counted, and how the call stood afterwards."""
    try:
        counted = bool(gate.inbox.approve(action.id, by=by))
    except ApprovalError:
        counted = False
    return counted, call_refund(gate, action.args["order"])


def call_together(gate, calls):
    """Each of `calls` holds the options of `call_refund`, and gets a thread."""
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda options: call_refund(gate, **options), calls))
