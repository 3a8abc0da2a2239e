"""What staff read: the threads that need a person, and one thread a page at a time. It needs only the database."""

import functools
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Integer, Select, bindparam, func, select

from ...approvals.action import Action
from ...approvals.briefing.conversation import as_said
from ...approvals.briefing.turns import Message
from ...storage import Transaction, conversations
from ...storage.tables.threads import messages, threads
from ...storage.values import MAX_INTEGER
from .calls import actions_by_place
from .lease import ThreadRow
from .staff import Agents
from .transcript import spoken

# A page of a thread covers this many of its numbers, of which results and notices take some.
PAGE_SPAN = 400

_LAST_SEQ = select(func.max(messages.c.seq)).where(messages.c.thread_id == bindparam("thread"))


class Handoff(NamedTuple):
    """A thread that has needed a person `since` then, and the last thing that was said in it."""

    thread: ThreadRow
    since: datetime
    last: Message | None


class Line(NamedTuple):
    """A message or an action. `by` names the member of staff who wrote it."""

    seq: int
    at: datetime
    message: Message | None = None
    by: str | None = None
    action: Action | None = None


class Page(NamedTuple):
    """Oldest first. `start` is the first number that it covers."""

    lines: list[Line]
    start: int


def waiting(tx: Transaction, agents: Agents, *, skip: int, size: int) -> list[Handoff]:
    """Those that nobody has taken come first, and among those the oldest."""
    if agents is not None and not agents:
        return []
    names = {f"agent{number}": name for number, name in enumerate(agents or ())}
    rows = map(ThreadRow._make, tx.all(_waiting(tuple(names)), skip=skip, size=size, **names))
    return [Handoff(row, datetime.fromtimestamp(row.handoff_at or 0, UTC), _last_said(tx, row.id)) for row in rows]


def page(tx: Transaction, thread_id: str, before: int | None = None) -> Page:
    """The end of the thread, or the part `before` that number."""
    end = before or MAX_INTEGER
    start = max(min(end, length(tx, thread_id)) - PAGE_SPAN, 0)
    lines = [
        Line(seq, datetime.fromtimestamp(at, UTC), as_said(seq, message), message.get("staff"))
        for seq, at, message in spoken(tx, thread_id, start, end)
    ]
    actions = actions_by_place(tx, thread_id, end)
    lines += [Line(seq, action.created_at, action=action) for seq, action in actions.items() if seq >= start]
    return Page(sorted(lines, key=lambda line: line.seq), start)


def length(tx: Transaction, thread_id: str) -> int:
    """No message that is stored later has a number below this, but for a call's result."""
    (last,) = tx.first(_LAST_SEQ, thread=thread_id)
    return int(last) + 1


def said_since(tx: Transaction, thread_id: str, start: int | None) -> list[tuple[str | None, Any]]:
    """Each message since the thread had this `length`: the member of staff who wrote it, if any, and its content."""
    since = [] if start is None else spoken(tx, thread_id, min(start, MAX_INTEGER))
    return [(message.get("staff"), message["content"]) for _, _, message in since]


def heard(tx: Transaction, thread_id: str) -> int:
    """Rises with each message from the customer."""
    latest = conversations.newest_first(tx, thread_id, 0, MAX_INTEGER, only_customer=True)
    return next((seq + 1 for seq, _, _ in latest), 0)


def _last_said(tx: Transaction, thread_id: str) -> Message | None:
    stored = conversations.newest_first(tx, thread_id, 0, MAX_INTEGER)
    return next(filter(None, (as_said(seq, message) for seq, message, _ in stored)), None)


@functools.cache
def _waiting(names: tuple[str, ...]) -> Select[Any]:
    query = select(threads).where(threads.c.handoff_at.is_not(None))
    if names:
        query = query.where(threads.c.agent.in_([bindparam(name) for name in names]))
    ordered = query.order_by(threads.c.taken_by.is_not(None), threads.c.handoff_at, threads.c.id)
    return ordered.limit(bindparam("size", type_=Integer)).offset(bindparam("skip", type_=Integer))
