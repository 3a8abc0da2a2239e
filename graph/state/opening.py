"""Opens a thread under its lease: for a message, for a resume, or because it is due."""

from typing import NamedTuple

import msgspec
from sqlalchemy import Integer, bindparam, insert, literal_column, or_, select, update

from ...storage import Transaction
from ...storage.digests import canonical, digest
from ...storage.tables.ledger import wakeups
from ...storage.tables.threads import messages, requests, threads
from ...storage.values import json_text, new_token
from ..context import AgentSetup
from ..errors import RunError
from ..nodes import reports
from ..request import Request
from . import pictures
from .lease import HAS_WAKEUPS, ThreadRow
from .thread import Thread

# An id this long, such as a UUID, is not one that another guest could have chosen too.
UNIQUE_ID_CHARS = 16

_SIZE = bindparam("size", type_=Integer)
_OF_AGENT = threads.c.agent == bindparam("agent")
_BY_ID = select(threads).where(threads.c.id == bindparam("id"))
_LOCKED = _BY_ID.with_for_update()
_IS_WOKEN = threads.c.lease.is_(None) & HAS_WAKEUPS
_IF_DUE = _BY_ID.where(or_(threads.c.wake_at <= bindparam("now"), _IS_WOKEN)).with_for_update(skip_locked=True)
_SCHEDULED = (
    select(threads.c.id, threads.c.wake_at)
    .where(_OF_AGENT, threads.c.wake_at.is_not(None))
    .order_by(threads.c.wake_at)
    .limit(_SIZE)
)
_IS_FREE = select(threads.c.lease).where(threads.c.id == wakeups.c.thread_id).scalar_subquery().is_(None)
_WOKEN = select(wakeups.c.thread_id).where(wakeups.c.agent == bindparam("agent"), _IS_FREE).distinct().limit(_SIZE)
_CREATE = insert(threads)
_TAKEN = ("status", "lease", "wake_at", "data")
_TAKE = update(threads).where(threads.c.id == bindparam("thread")).values({name: bindparam(name) for name in _TAKEN})
_REMEMBER = insert(requests)
_SEEN = select(requests.c.thread_id, requests.c.seq).where(requests.c.key == bindparam("key"))
_SEEN_IN_THREAD = _SEEN.where(requests.c.thread_id == bindparam("thread"))
_SEEN_ANYWHERE = (
    _SEEN.add_columns(messages.c.body, threads.c.data)
    .where(messages.c.thread_id == requests.c.thread_id, messages.c.seq == requests.c.seq)
    .where(threads.c.id == requests.c.thread_id)
    .limit(literal_column("2"))
)


class Opened(NamedTuple):
    """`thread` is None while another run holds it. `repeats` is the number of the message that a request repeats."""

    thread_id: str
    thread: Thread | None
    repeats: int | None = None


def for_request(tx: Transaction, setup: AgentSetup, request: Request) -> Opened:
    """Lease the request's thread, and store its message unless that was stored before."""
    key = request.request_id and digest(setup.name, request.user, request.request_id)
    if key:
        tx.lock(f"request {key}")
        if seen := _sent_before(tx, key, request):
            return for_request(tx, setup, Request(seen[0]))._replace(repeats=seen[1])

    tx.lock(f"thread {request.thread_id}")
    found = tx.first(_LOCKED, id=request.thread_id)
    if found is None and request.message is not None:
        thread = _create(tx, setup, request)
    else:
        row = _own(found, setup.name, request)
        if row.lease is not None and (row.wake_at or 0) > tx.now:
            return Opened(row.id, None)
        thread = _lease(tx, setup, row._replace(data=request.data or row.data))
        thread.load(tx)

    if request.message is not None:
        reports.answer_all(thread, setup.tools)
        seq = thread.transcript.append({"role": "user", "content": request.message})
        thread.flush(tx)
        pictures.keep(tx, thread.id, request.pictures)
        if key:
            tx.run(_REMEMBER, key=key, thread_id=thread.id, seq=seq)
    return Opened(thread.id, thread)


def due(tx: Transaction, agent: str, size: int) -> dict[str, float]:
    """The threads that are due first, each with the seconds until then."""
    scheduled = {id: wake_at - tx.now for id, wake_at in tx.all(_SCHEDULED, agent=agent, size=size)}
    return scheduled | {id: 0.0 for (id,) in tx.all(_WOKEN, agent=agent, size=size)}


def if_due(tx: Transaction, setup: AgentSetup, thread_id: str) -> Thread | None:
    """The thread is yet to be loaded, so that a damaged one fails under its own lease, and backs off."""
    found = tx.first(_IF_DUE, id=thread_id, now=tx.now)
    return _lease(tx, setup, ThreadRow(*found)) if found else None


def look_up(tx: Transaction, agent: str, request: Request) -> ThreadRow:
    return _own(tx.first(_BY_ID, id=request.thread_id), agent, request)


def _sent_before(tx: Transaction, key: str, request: Request) -> tuple[str, int] | None:
    """Where the message that this request repeats stands. An id names a message within its thread."""
    if not request.new_thread:
        seen: tuple[str, int] | None = tx.first(_SEEN_IN_THREAD, key=key, thread=request.thread_id)
        return seen
    found = tx.all(_SEEN_ANYWHERE, key=key)
    if not found:
        return None
    thread_id, seq, body, data = found[0]
    is_same = len(found) == 1 and msgspec.json.decode(body)["content"] == request.message
    if request.user is None:
        # Any two guests may both open with "Hello" and number it 1.
        is_same &= len(request.request_id or "") >= UNIQUE_ID_CHARS
    if request.data is not None:
        is_same &= _same_json(data, request.data)
    if not is_same:
        raise RunError(
            f"request_id {request.request_id!r} was used before, perhaps for another conversation, so the message was "
            "not accepted. Pass a thread_id too, or use ids that are unique, such as UUIDs."
        )
    return thread_id, seq


def _same_json(first: str, second: str) -> bool:
    return json_text(canonical(msgspec.json.decode(first))) == json_text(canonical(msgspec.json.decode(second)))


def _own(found: tuple[object, ...] | None, agent: str, request: Request) -> ThreadRow:
    thread_id = request.thread_id
    if found is None:
        raise RunError(f"There is no thread {thread_id!r}. `signoff threads` lists them.", thread_id)
    row = ThreadRow._make(found)
    if row.agent != agent:
        raise RunError(f"Thread {thread_id!r} belongs to the agent {row.agent!r}, not to {agent!r}.", thread_id)
    if request.checks_user and row.user != request.user:
        raise RunError(f"Thread {thread_id!r} belongs to another user. Start a new one.", thread_id)
    return row


def _lease(tx: Transaction, setup: AgentSetup, row: ThreadRow) -> Thread:
    leased = row._replace(lease=new_token(), wake_at=tx.now + setup.lease_seconds)
    tx.run(_TAKE, **leased._replace(status="running")._asdict(), thread=row.id)
    return Thread(setup.database, tx, leased, setup.lease_seconds)


def _create(tx: Transaction, setup: AgentSetup, request: Request) -> Thread:
    row = ThreadRow(
        id=request.thread_id,
        agent=setup.name,
        user=request.user,
        data=request.data or "{}",
        status="running",
        window_start=0,
        lease=new_token(),
        wake_at=tx.now + setup.lease_seconds,
        failures=0,
        error=None,
        created_at=tx.now,
        updated_at=tx.now,
    )
    tx.run(_CREATE, **row._asdict())
    thread = Thread(setup.database, tx, row, setup.lease_seconds)
    thread.data = msgspec.json.decode(row.data)
    return thread
