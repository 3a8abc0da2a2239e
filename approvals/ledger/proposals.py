"""How a checked call enters the ledger, and how it ends if it never starts."""

from dataclasses import replace as with_fields
from datetime import datetime
from typing import Any

from msgspec.structs import replace
from sqlalchemy import bindparam, or_, select

from ...storage import Transaction
from ...storage.tables.ledger import actions
from ..action import POLICY, Action, Approval, Status
from ..rule import Rule
from . import allowance, signoffs, store
from .entry import Changes, Entry

HEAD_START_SECONDS = 1

_UNFINISHED = select(actions.c.id).where(
    actions.c.ended_at.is_(None),
    or_(actions.c.expires_at.is_(None), actions.c.expires_at > bindparam("now"), actions.c.started_at.is_not(None)),
)
_DUPLICATES = _UNFINISHED.where(actions.c.fingerprint == bindparam("alike")).union_all(
    _UNFINISHED.where(actions.c.first_fingerprint == bindparam("alike"))
)


def duplicate(tx: Transaction, final: str, first: str | None) -> Entry | None:
    """An unfinished action that has either of a call's fingerprints."""
    found = store.find_alike(tx, _DUPLICATES, (final, first), now=tx.now)
    return store.read(tx, found) if found else None


def propose(tx: Transaction, draft: Entry, raw_arguments: str | None) -> Entry:
    """Record the action: pending, or approved if it needs nobody."""
    draft = replace(draft, expires_at=expiry(draft, draft.rule), needs_confirmation=draft.rule.confirm)
    if not draft.needs_confirmation:
        draft = replace(draft, **held_to_allowance(tx, draft))
    facts: dict[str, Any] = {"tool": draft.tool, "args": draft.masked_args, "preview": draft.preview}
    facts |= {"rule": draft.rule, "raw_arguments": raw_arguments, "cause": draft.cause}
    if draft.rule.approvals or draft.needs_confirmation:
        return store.move(tx, draft, "proposed", {}, actor="model", announce=signoffs.waits_for(draft), **facts)
    # Its row is written once, as approved.
    store.note(tx, draft, "proposed", actor="model", **facts)
    return pass_by_policy(tx, draft)


def held_to_allowance(tx: Transaction, entry: Entry, rule: Rule | None = None) -> Changes:
    """Changes that ask for one person, and say why, if the rule needs nobody but the call may not pass."""
    if entry.rule.approvals:
        return {}
    why = allowance.objection(entry.effect, entry.preview, rule or entry.rule, allowance.StoredPast(tx, entry))
    return {} if why is None else {"rule": with_fields(entry.rule, approvals=1), "cause": why}


def pass_by_policy(tx: Transaction, entry: Entry) -> Entry:
    changes: Changes = {
        "status": Status.APPROVED,
        "approvals": (Approval(POLICY, (), tx.moment, entry.digest),),
        "automatic": True,
        "passed_at": tx.moment,
        "decided_by": POLICY,
        "decided_at": tx.moment,
    }
    if entry.confirmed_at is None:
        # Its caller is about to run it. A worker steps in only if that does not happen.
        changes["wake_at"] = tx.now + HEAD_START_SECONDS
    return store.move(tx, entry, "approved", changes, actor=POLICY, rule=entry.rule)


def expire(tx: Transaction, entry: Entry) -> Entry:
    changes: Changes = {"status": Status.EXPIRED, "needs_confirmation": False}
    return store.move(tx, entry, "expired", changes, announce="decided")


def escalate(tx: Transaction, entry: Entry) -> Entry:
    return store.move(tx, entry, "escalated", {"escalated": True}, announce="escalated", to=entry.rule.escalate_to)


def withdraw(tx: Transaction, entry: Entry, by: str, reason: str) -> Entry:
    """Cancel an action for the customer, or because an earlier one that it relies on fell through."""
    changes: Changes = {"status": Status.CANCELLED, "decided_by": by, "decided_at": tx.moment, "reason": reason}
    changes["needs_confirmation"] = False
    return store.move(tx, entry, "cancelled", changes, actor=by, announce="decided", reason=reason)


def expiry(action: Action, rule: Rule) -> datetime | None:
    return None if rule.expires_in is None else action.created_at + rule.expires_in
