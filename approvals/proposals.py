"""How a checked call enters the ledger, and how its rule is kept up while it waits."""

from dataclasses import replace as with_changes
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace
from sqlalchemy import bindparam, func, literal, or_, select

from ..storage import Transaction
from ..storage.tables import actions
from . import decisions, ledger
from .action import POLICY, Action, Approval, Status
from .approver import Approver
from .rows import to_action
from .rule import Rule

AUTO_PERIOD = timedelta(hours=24)

_UNFINISHED_OF_USER = ledger.SELECT.where(
    actions.c.user == bindparam("user"), actions.c.ended_at.is_(None), actions.c.tool == bindparam("tool")
)
_RECENT = select(
    func.count().filter(
        actions.c.tool == bindparam("tool"),
        actions.c.decided_by == literal(POLICY),
        actions.c.created_at > bindparam("since"),
    ),
    func.count().filter(actions.c.status == literal("rejected")),
).where(or_(actions.c.ended_at.is_(None), actions.c.ended_at > bindparam("since")))
_RECENT_OF_USER = _RECENT.where(actions.c.user == bindparam("user"))
_RECENT_OF_NOBODY = _RECENT.where(actions.c.user.is_(None))


def twin_of(tx: Transaction, draft: Action, of_thread: list[Action]) -> Action | None:
    """The unfinished action that `draft` would repeat, in its thread or in another of its named user."""
    others = of_thread
    if draft.user is not None:
        tx.lock(f"user {draft.user}")
        others = [to_action(row) for row in tx.all(_UNFINISHED_OF_USER, user=draft.user, tool=draft.tool)]
    for other in others:
        same = other.tool == draft.tool and draft.args in (other.args, other.proposed_args)
        if same and other.ended_at is None and not other.overdue(tx.moment):
            return other
    return None


def propose(tx: Transaction, draft: Action, raw_arguments: str) -> Action:
    """Record the action: pending, or approved if its rule needs nobody."""
    rule = draft.rule
    if rule.approvals == 0 and draft.gated and not _may_pass(tx, draft):
        rule = with_changes(rule, approvals=1)
    action = replace(draft, rule=rule, expires_at=_expiry(draft, rule))
    ledger.add(tx, action, raw_arguments=raw_arguments)
    if rule.approvals:
        ledger.notify(tx, action, "waiting")
        return action
    approval = Approval(POLICY, (), tx.moment, action.digest)
    changes = {"status": Status.APPROVED, "approvals": (approval,), "decided_by": POLICY, "decided_at": tx.moment}
    return ledger.move(tx, action, "approved", changes, actor=POLICY, rule=rule)


def vet(tx: Transaction, action: Action, rule: Rule) -> Action:
    """Hold an edited action to the rule that its new arguments call for."""
    rule = rule.at_least(action.rule)
    held = replace(action, rule=rule)
    approvals = tuple(a for a in action.approvals if not decisions.why_not(held, Approver(a.by, a.roles), a.at))
    changes: dict[str, Any] = {
        "rule": rule,
        "approvals": approvals,
        "vetted_version": action.version,
        "expires_at": _expiry(action, rule),
    }
    if action.status == Status.APPROVED and len(approvals) < rule.approvals:
        changes |= {"status": Status.PENDING, "decided_by": None, "decided_at": None}
        return ledger.move(tx, action, "reopened", changes, actor=POLICY, announce="waiting", rule=rule)
    return ledger.move(tx, action, "vetted", changes, actor=POLICY, rule=rule)


def expire(tx: Transaction, action: Action) -> Action:
    return ledger.move(tx, action, "expired", {"status": Status.EXPIRED}, announce="decided")


def escalate(tx: Transaction, action: Action) -> Action:
    return ledger.move(tx, action, "escalated", {"escalated": True}, announce="escalated", to=action.rule.escalate_to)


def withdraw(tx: Transaction, action: Action, by: str, reason: str) -> Action:
    """Cancel an action for the customer, or because an earlier one that it relies on fell through."""
    changes = {"status": Status.CANCELLED, "decided_by": by, "decided_at": tx.moment, "reason": reason}
    return ledger.move(tx, action, "cancelled", changes, actor=by, announce="decided", reason=reason)


def _may_pass(tx: Transaction, draft: Action) -> bool:
    tx.lock(f"user {draft.user}")
    recent = _RECENT_OF_NOBODY if draft.user is None else _RECENT_OF_USER
    passed, rejected = tx.first(recent, user=draft.user, tool=draft.tool, since=(tx.moment - AUTO_PERIOD).timestamp())
    return bool(passed < draft.rule.auto_limit and not rejected)


def _expiry(action: Action, rule: Rule) -> datetime | None:
    return None if rule.expires_in is None else action.created_at + rule.expires_in
