"""The outbox: a queue for each of an agent's receivers, filled in the transaction of the change that it tells of.

One process at a time claims a receiver, so order, pauses and rate limits hold however many processes there are.
"""

import logging
import threading
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, insert, literal, select, update

from ...storage import Transaction
from ...storage.tables.ledger import notifications, receivers
from ...storage.values import json_text, new_id
from .notification import Kind

BATCH = 100
ABSENT_SECONDS = 7 * 86_400

log = logging.getLogger("signoff.notify")
# Each is set when this process queues a notification of the agent that it names, which is before the commit.
signals: dict[threading.Event, str] = {}

_GIVEN = ("id", "thread_id", "user", "body", "due_at")
_QUEUE = insert(notifications).from_select(
    ["receiver", "agent", "attempts", *_GIVEN],
    select(
        receivers.c.name,
        receivers.c.agent,
        literal(0),
        *(bindparam(name, type_=notifications.c[name].type) for name in _GIVEN),
    ).where(receivers.c.agent == bindparam("sender"), receivers.c.wants_finished >= bindparam("finished")),
)

_THIS = (receivers.c.agent == bindparam("sender")) & (receivers.c.name == bindparam("to"))
_ENROL = insert(receivers)
_SEEN = update(receivers).where(_THIS).values(seen_at=bindparam("now"), wants_finished=bindparam("wants"))
_RETIRE = (
    delete(receivers).where(receivers.c.seen_at < bindparam("before")).returning(receivers.c.agent, receivers.c.name)
)
_ITS_QUEUE = (notifications.c.agent == receivers.c.agent) & (notifications.c.receiver == receivers.c.name)
_THIS_QUEUE = (notifications.c.agent == bindparam("sender")) & (notifications.c.receiver == bindparam("to"))
_DROP_QUEUE = delete(notifications).where(_THIS_QUEUE)
_DROP_OF_USER = delete(notifications).where(notifications.c.user == bindparam("user"))

# Scalar subqueries keep PostgreSQL on the indexes, whose statistics are always stale for a queue.
_other = notifications.alias("other")
_FIRST_OF_ITS_THREAD = (
    select(func.min(_other.c.seq))
    .where(*(_other.c[name] == notifications.c[name] for name in ("thread_id", "receiver", "agent")))
    .scalar_subquery()
)
_SENDABLE = (notifications.c.due_at <= bindparam("now")) & (notifications.c.seq == _FIRST_OF_ITS_THREAD)
_READY = select(receivers.c.name).where(
    receivers.c.agent == bindparam("sender"),
    receivers.c.free_at <= bindparam("by"),
    select(notifications.c.seq).where(_ITS_QUEUE, _SENDABLE).limit(1).scalar_subquery().is_not(None),
)
_DUE = (
    select(notifications.c.seq, notifications.c.id, notifications.c.attempts, notifications.c.body)
    .where(_THIS_QUEUE, _SENDABLE)
    .order_by(notifications.c.due_at, notifications.c.seq)
    .limit(BATCH)
)
_CLAIM = (
    update(receivers)
    .where(_THIS, receivers.c.free_at <= bindparam("now"))
    .values(claim=bindparam("token"), free_at=bindparam("until"))
)
_HOLD = update(receivers).where(_THIS, receivers.c.claim == bindparam("token")).values(free_at=bindparam("until"))
# SQLite uses the number of a deleted row again.
_THIS_ROW = (notifications.c.seq == bindparam("row")) & (notifications.c.id == bindparam("event"))
_REMOVE = delete(notifications).where(_THIS_ROW)
_POSTPONE = (
    update(notifications)
    .where(_THIS_ROW)
    .values(attempts=notifications.c.attempts + 1, due_at=bindparam("until"), error=bindparam("cause"))
)


class Queued(NamedTuple):
    seq: int
    id: str
    attempts: int
    body: str


class Claim:
    """The right to send to one receiver, for some seconds at a time."""

    def __init__(self, agent: str, receiver: str, seconds: float) -> None:
        self._key = {"sender": agent, "to": receiver, "token": new_id("claim")}
        self._seconds = seconds

    def take(self, tx: Transaction) -> list[Queued] | None:
        """The next notification of each thread that has one due. None if the receiver is claimed or backing off."""
        if not tx.run(_CLAIM, now=tx.now, until=tx.now + self._seconds, **self._key):
            return None
        return list(map(Queued._make, tx.all(_DUE, now=tx.now, **self._key)))

    def renew(self, tx: Transaction) -> None:
        tx.run(_HOLD, until=tx.now + self._seconds, **self._key)

    def release(self, tx: Transaction, pause: float) -> None:
        """Call this before `remove` and `postpone`: its lock keeps them from a deadlock with an erasure."""
        tx.lock("outbox")
        tx.run(_HOLD, until=tx.now + pause, **self._key)

    def remove(self, tx: Transaction, queued: Queued) -> None:
        tx.run(_REMOVE, row=queued.seq, event=queued.id)

    def postpone(self, tx: Transaction, queued: Queued, seconds: float, cause: str) -> None:
        tx.run(_POSTPONE, row=queued.seq, event=queued.id, until=tx.now + seconds, cause=cause)


def announce(tx: Transaction, kind: Kind, *, agent: str, thread_id: str | None, user: str | None, **facts: Any) -> None:
    event = {"id": new_id("msg"), "user": user}
    body = json_text({"kind": kind, "at": tx.moment, "agent": agent, "thread_id": thread_id, **event, **facts})
    in_order_with = thread_id or facts["action"]["id"]
    finished = int(kind == "finished")
    tx.run(_QUEUE, sender=agent, finished=finished, thread_id=in_order_with, body=body, due_at=tx.now, **event)
    for signal, sender in signals.copy().items():
        # Every action finishes, and few receivers want to hear of it.
        if sender == agent and not finished:
            signal.set()


def enrol(tx: Transaction, agent: str, kinds: Mapping[str, Collection[str]]) -> None:
    """Have every process queue for these receivers, and note that they are still in use."""
    tx.lock("receivers")
    for name, wanted in kinds.items():
        wants = int("finished" in wanted)
        if not tx.run(_SEEN, sender=agent, to=name, now=tx.now, wants=wants):
            tx.run(_ENROL, agent=agent, name=name, seen_at=tx.now, claim=None, free_at=0, wants_finished=wants)


def retire_absent(tx: Transaction, seconds: float) -> int:
    """Drop the receivers that no process has had for so long, and at least a week. Count what was queued for them."""
    tx.lock("receivers")
    tx.lock("outbox")
    dropped = 0
    for agent, name in tx.all(_RETIRE, before=tx.now - max(seconds, ABSENT_SECONDS)):
        dropped += (count := tx.run(_DROP_QUEUE, sender=agent, to=name))
        log.warning("Receiver %s of agent %s is no longer in use. Its %d notifications go with it.", name, agent, count)
    return dropped


def erase(tx: Transaction, user: str) -> int:
    tx.lock("outbox")
    return tx.run(_DROP_OF_USER, user=user)


def ready(tx: Transaction, agent: str, within: float) -> list[str]:
    """The receivers that have a notification due, and that can be claimed `within` seconds."""
    return [name for (name,) in tx.all(_READY, sender=agent, now=tx.now, by=tx.now + within)]
