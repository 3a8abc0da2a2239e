"""Removes what need no longer be kept: finished threads and actions, or all that one person left behind."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, insert, literal, or_, select

from ..storage import Database, Transaction, conversations
from ..storage.tables.ledger import actions, pruned_successes
from ..storage.values import json_text, storable
from ..tools.effects import is_gated
from .action import SIGNOFF, Action, Status
from .audit import chain
from .audit.log import Source, opened, refuse_other_agents
from .errors import Conflict
from .ledger import allowance, search, spending, store
from .notify import outbox

BATCH = 100
_REASON = "Its user was forgotten."

_COUNTS_FOR_ALLOWANCE = or_(
    store.has_status(Status.REJECTED),
    actions.c.passed_at.is_not(None) & (func.coalesce(actions.c.effect, "") != "write"),
)
_MAY_REPORT_LATE = (actions.c.may_be_running == 1) | (actions.c.attempts > 1)
_NEEDED = (actions.c.ended_at > bindparam("recent")) & (_COUNTS_FOR_ALLOWANCE | _MAY_REPORT_LATE)
_CANDIDATE = select(
    *actions.c["id", "user", "effect", "status", "ended_at", "fingerprint", "first_fingerprint"], _NEEDED
)
_OF_THREAD = _CANDIDATE.where(actions.c.thread_id == bindparam("thread"), actions.c.watched == literal(1))
_LOCK_OF_THREAD = _OF_THREAD.with_for_update()
_OF_GATES = (
    _CANDIDATE.where(actions.c.id > bindparam("after"), actions.c.watched == literal(0))
    .where(actions.c.ended_at <= bindparam("before"))
    .order_by(actions.c.id)
    .limit(BATCH)
    .with_for_update(skip_locked=True)
)
_DROP = delete(actions).where(search.among(actions.c.id, "ids"))
_REMEMBER = insert(pruned_successes)
_DROP_OLD_SUCCESSES = delete(pruned_successes).where(pruned_successes.c.ended_at <= bindparam("recent"))
_UNFINISHED_OF_USER = store.SELECT_ENTRIES.where(actions.c.user == bindparam("user"), actions.c.ended_at.is_(None))
_DROP_OF_USER = delete(actions).where(actions.c.user == bindparam("user"))
_DROP_SUCCESSES_OF_USER = delete(pruned_successes).where(pruned_successes.c.user == bindparam("user"))


class _Candidate(NamedTuple):
    id: str
    user: str | None
    effect: str | None
    status: str
    ended_at: float | None
    fingerprint: str
    first_fingerprint: str | None
    needed: bool


class _Times(NamedTuple):
    """What ended `before` may go, unless a guarantee needs it because it came after `recent`."""

    before: float
    recent: float


@dataclass(frozen=True, slots=True)
class Pruned:
    """`kept` counts the threads, and the actions without one, that are old enough,
    but that a guarantee needs for up to 24 hours.

    `notifications` counts those that were queued for receivers no longer in use.
    """

    threads: int
    messages: int
    actions: int
    kept: int
    notifications: int


@dataclass(frozen=True, slots=True)
class Forgotten:
    """`cancelled` counts those of the `actions` that still waited for a decision."""

    threads: int
    messages: int
    actions: int
    cancelled: int
    notifications: int
    audit_records: int


def prune(database: Source, older_than: timedelta) -> Pruned:
    """Remove finished threads with their actions, and a gate's finished actions. The audit log stays, and records it.

    Args:
        database: A SQLAlchemy URL, or an `Inbox`. Every agent and gate in that database is pruned.
        older_than: How long ago a thread must have last been active, or an action have ended.
    """
    if not isinstance(older_than, timedelta) or older_than < timedelta():
        raise ValueError(f"older_than is a timedelta of zero or more, such as timedelta(days=90), not {older_than!r}.")
    refuse_other_agents(database, "Pruning")
    seconds, needed_seconds = older_than.total_seconds(), allowance.PERIOD.total_seconds()
    with opened(database) as db:
        with db.read() as tx:
            times = _Times(tx.now - seconds, tx.now - needed_seconds)
        orphans = db.write(lambda tx: outbox.retire_absent(tx, seconds))
        db.write(lambda tx: tx.run(_DROP_OLD_SUCCESSES, recent=times.recent))
        db.write(lambda tx: spending.prune(tx, max(seconds, needed_seconds)))
        counts = _in_batches(db, partial(_prune_threads, times)) + _in_batches(db, partial(_prune_actions, times))
    return Pruned(counts["threads"], counts["messages"], counts["actions"], counts["kept"], orphans)


def forget(database: Source, user: str) -> Forgotten:
    """Erase a user's threads, actions and notifications, and their part of the audit log, which still verifies.

    Pending actions are cancelled. While a run holds one of the threads, or an action is approved, running, accepted
    or unknown, this raises an `ApprovalError` and changes nothing.

    Args:
        database: A SQLAlchemy URL, or an `Inbox`. The user is erased for every agent and gate in that database.
        user: The name that was given to `run` or `call`.
    """
    if not isinstance(user, str) or not user or storable(user) != user:
        raise ValueError(f"user is the name that was given to `run`, not {user!r}.")
    refuse_other_agents(database, "Erasing this user", user)
    with opened(database) as db:
        forgotten = db.write(partial(_forget, user))
        db.scrub()
    return forgotten


def _in_batches(db: Database, step: Callable[[str, Transaction], tuple[str | None, Counter[str]]]) -> Counter[str]:
    """Run `step` in one transaction after another. It is given the last id that it dealt with, and returns the next."""
    after: str | None = ""
    total: Counter[str] = Counter()
    while after is not None:
        began = time.monotonic()
        after, counts = db.write(partial(step, after))
        total += counts
        if db.is_sqlite:
            # SQLite has no queue for writers: those of other processes get in only while the lock is free.
            time.sleep(time.monotonic() - began)
    return total


def _prune_threads(times: _Times, after: str, tx: Transaction) -> tuple[str | None, Counter[str]]:
    idle = conversations.idle(tx, after=after, size=BATCH, **times._asdict())
    counts: Counter[str] = Counter()
    # Threads are locked before any action, as everywhere.
    locked = {thread for thread in idle if conversations.lock_if_idle(tx, thread, **times._asdict())}
    for thread, may_be_retried in idle.items():
        own = list(map(_Candidate._make, tx.all(_OF_THREAD, thread=thread, recent=times.recent)))
        if thread in locked and all(action.ended_at for action in own):
            # Not sooner: deciding or starting an action takes the audit log's lock before that of the action's row.
            own = list(map(_Candidate._make, tx.all(_LOCK_OF_THREAD, thread=thread, recent=times.recent)))
        if any(action.ended_at is None for action in own):
            continue
        if may_be_retried or any(action.needed for action in own):
            counts["kept"] += 1
        elif thread in locked:
            counts += conversations.drop(tx, [thread]) + _drop(tx, own, times)
    return next(reversed(idle), None), counts


def _prune_actions(times: _Times, after: str, tx: Transaction) -> tuple[str | None, Counter[str]]:
    ended = list(map(_Candidate._make, tx.all(_OF_GATES, after=after, **times._asdict())))
    unneeded = [action for action in ended if not action.needed]
    return ended[-1].id if ended else None, _drop(tx, unneeded, times) + Counter(kept=len(ended) - len(unneeded))


def _drop(tx: Transaction, ended: list[_Candidate], times: _Times) -> Counter[str]:
    if ended:
        tx.run(_DROP, ids=json_text([action.id for action in ended]))
    for action in ended:
        chain.record(tx, chain.PRUNED, actor=SIGNOFF, user=None, action_id=action.id)
        if action.status == Status.SUCCEEDED and is_gated(action.effect) and (action.ended_at or 0) > times.recent:
            facts: dict[str, Any] = {"action_id": action.id, "user": action.user, "ended_at": action.ended_at}
            for fingerprint in filter(None, (action.fingerprint, action.first_fingerprint)):
                tx.run(_REMEMBER, fingerprint=fingerprint, **facts)
    return Counter(actions=len(ended))


def _forget(user: str, tx: Transaction) -> Forgotten:
    threads = conversations.lock_all_of(tx, user)
    store.lock_user(tx, user)
    for thread, leased in threads.items():
        if leased:
            raise Conflict(f"A run holds thread {thread!r}, so nothing was erased. Try again when it has ended.")
    ends = {entry.id: _end_of(tx, entry) for entry in store.read_all(tx, _UNFINISHED_OF_USER, user=user)}

    undelivered = outbox.erase(tx, user)
    counts = conversations.drop(tx, list(threads))
    dropped = tx.run(_DROP_OF_USER, user=user)
    tx.run(_DROP_SUCCESSES_OF_USER, user=user)
    spending.forget(tx, user)
    records = chain.erase(tx, user)
    if conversations.any_of(tx, user):
        raise Conflict("The user has just started a thread, so nothing was erased. Try again when its run has ended.")
    for action_id, status in ends.items():
        chain.record(tx, status, actor=SIGNOFF, user=None, action_id=action_id, status=status, reason=_REASON)
    return Forgotten(counts["threads"], counts["messages"], dropped, len(ends), undelivered, records)


def _end_of(tx: Transaction, action: Action) -> Status:
    """How an unfinished action ends if its user is forgotten now."""
    if action.overdue(tx.moment):
        return Status.EXPIRED
    if action.status == Status.PENDING:
        return Status.CANCELLED
    resume = "Run a worker" if action.thread_id is None else f"Resume thread {action.thread_id!r}"
    way_out = {
        Status.UNKNOWN: "Find out whether it happened, and resolve it",
        Status.ACCEPTED: "Wait until it is settled",
        Status.APPROVED: f"Cancel it, or {resume[0].lower()}{resume[1:]}",
    }.get(action.status, resume)
    raise Conflict(f"Action {action.id} is {action.status}, so nothing was erased. {way_out}, then try again.")
