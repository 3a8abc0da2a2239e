"""The right to drive one thread. Every commit checks it, and the clock renews it."""

import asyncio
import logging
import time
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import bindparam, exists, select, update

from ...storage import Database, StorageError, Transaction
from ...storage.tables.ledger import wakeups
from ...storage.tables.threads import threads
from ..errors import LeaseLost

log = logging.getLogger("signoff.graph")

_IS_HELD = (threads.c.id == bindparam("thread")) & (threads.c.lease == bindparam("token"))
HAS_WAKEUPS = exists().where(wakeups.c.thread_id == threads.c.id)
_NEWS = select(*threads.c["staff_moves", "taken_by", "handoff_seq"], HAS_WAKEUPS).where(_IS_HELD).with_for_update()
_HELD = update(threads).where(_IS_HELD)
_RENEW = _HELD.values(wake_at=bindparam("until"))
_RELEASED = ("status", "wake_at", "failures", "error", "window_start", "updated_at")
_RELEASE = _HELD.values(lease=None, **{name: bindparam(name) for name in _RELEASED})


class ThreadRow(NamedTuple):
    id: str
    agent: str
    user: str | None
    data: str
    status: str
    window_start: int
    lease: str | None
    wake_at: float | None
    failures: int
    error: str | None
    created_at: float
    updated_at: float
    handoff_seq: int | None = None
    handoff_at: float | None = None
    handoff_summary: str | None = None
    taken_by: str | None = None
    staff_moves: int = 0


class News(NamedTuple):
    """What others can change about a thread without its lease."""

    staff_moves: int
    taken_by: str | None
    handoff_seq: int | None
    has_wakeups: bool


class Lease:
    def __init__(self, database: Database, tx: Transaction, row: ThreadRow, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self._thread_id, self._token = row.id, row.lease
        self._renewal: asyncio.TimerHandle | None = None
        self._read_clock(tx)

    @property
    def now(self) -> datetime:
        """The database's time, as near as it is known without asking."""
        return datetime.fromtimestamp(self._clock + time.monotonic() - self._clock_read, UTC)

    def check(self, tx: Transaction) -> News:
        """Keep others from taking the thread until the commit. Raises `LeaseLost` if one has taken it already."""
        found = tx.first(_NEWS, thread=self._thread_id, token=self._token)
        if found is None:
            message = f"This run stalled past its lease, and another took over thread {self._thread_id}."
            raise LeaseLost(message, self._thread_id)
        self._read_clock(tx)
        return News._make(found)

    def keep_alive(self) -> None:
        """Renew the lease from now on, until `let_go`."""

        def renew() -> None:
            self._database.submit(self._renew).add_done_callback(renewed)
            self.keep_alive()

        def renewed(future: asyncio.Future[None]) -> None:
            if isinstance(future.exception(), StorageError):
                log.warning("The lease on thread %s was not renewed: %s", self._thread_id, future.exception())

        self._renewal = asyncio.get_running_loop().call_later(self._seconds / 3, renew)

    def let_go(self) -> None:
        if self._renewal is not None:
            self._renewal.cancel()

    def end(
        self,
        tx: Transaction,
        status: str,
        window_start: int,
        *,
        wake_at: float | None = None,
        failures: int = 0,
        error: str | None = None,
    ) -> None:
        values = {"status": status, "wake_at": wake_at, "failures": failures, "error": error}
        tx.run(
            _RELEASE, thread=self._thread_id, token=self._token, window_start=window_start, updated_at=tx.now, **values
        )
        if wake_at is not None:
            tx.wake_workers()

    def _renew(self, tx: Transaction) -> None:
        tx.run(_RENEW, thread=self._thread_id, token=self._token, until=tx.now + self._seconds)
        self._read_clock(tx)

    def _read_clock(self, tx: Transaction) -> None:
        self._clock, self._clock_read = tx.now, time.monotonic()
