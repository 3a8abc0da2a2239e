"""A thread under its lease. What a run stores goes through `commit`, which only the lease's holder can pass."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Double, Text, bindparam, func, select, update

from ...approvals.action import SIGNOFF
from ...approvals.audit import chain
from ...approvals.notify.outbox import announce
from ...storage import Database, StorageError, Transaction
from ...storage.tables.threads import threads
from ...tools.execution.caller import in_thread
from ...tools.execution.retries import backoff
from ..errors import LeaseLost
from . import checkpoint_rows
from .calls import Calls, ThreadAction
from .checkpoint_rows import Stored
from .lease import Lease, News, ThreadRow
from .stored_messages import read_for_run
from .transcript import Transcript

T = TypeVar("T")
MAX_BACKOFF_SECONDS = 900

log = logging.getLogger("signoff.graph")

_THIS = threads.c.id == bindparam("thread")
_STAFF_MOVES = select(threads.c.staff_moves).where(_THIS)
_HAND_OFF = (
    update(threads)
    .where(_THIS)
    .values(
        handoff_seq=bindparam("seq"),
        handoff_at=func.coalesce(threads.c.handoff_at, bindparam("now", type_=Double)),
        handoff_summary=func.coalesce(bindparam("summary", type_=Text), threads.c.handoff_summary),
    )
    .returning(threads.c.handoff_summary)
)


class Thread:
    def __init__(self, database: Database, tx: Transaction, row: ThreadRow, lease_seconds: float) -> None:
        self.id, self.agent, self.user = row.id, row.agent, row.user
        self.failures = row.failures
        self.data: dict[str, Any] = {}
        self.lease = Lease(database, tx, row, lease_seconds)
        self.transcript = Transcript(row.id)
        self.calls = Calls(row.id)
        self.checkpoint: Stored | None = None
        self._database, self._row = database, row
        self.taken_by, self._staff_moves = row.taken_by, row.staff_moves
        # What the model said in this run, but too late: a person had taken over.
        self.unsaid: list[str] = []
        # Whether that has happened since the model was last asked. The person may have handed back again.
        self.overtaken = False
        self._handoff_seq, self._handoff_saved = row.handoff_seq, True
        self._summary: str | None = None
        self._deferred: list[Callable[[Transaction], object]] = []
        self._ahead_of_database = False

    def load(self, tx: Transaction) -> None:
        self.data = msgspec.json.decode(self._row.data)
        start = self._row.window_start
        self.transcript = Transcript.of(self.id, start, read_for_run(self._database, tx, self.id, start))
        self.calls.load(tx)
        if self._row.status in ("waiting", "handoff"):
            self.checkpoint = checkpoint_rows.at_interrupt(tx, self.id)

    @property
    def is_interrupted(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.interrupted

    @property
    def handed_off(self) -> bool:
        return self.transcript.is_last_word(self._handoff_seq)

    @property
    def must_hand_off(self) -> bool:
        """Whether a tool has asked for a person, and the customer is yet to be told."""
        return self.transcript.is_unanswered_since(self._handoff_seq)

    @property
    def awaits_model(self) -> bool:
        return self.taken_by is None and self.transcript.awaits_model()

    def hand_off(self, seq: int, summary: str | None = None) -> None:
        """Note that this message passes the conversation to a person, or is a tool's result that asks for one."""
        if self.taken_by is None:
            self._handoff_seq, self._handoff_saved = seq, False
            self._summary = "\n\n".join(filter(None, [self._summary, summary])) or None

    async def hear_staff(self) -> None:
        """Take in what staff have done since the last commit. It costs one read if they have done nothing."""

        def has_moved() -> bool:
            row = self._database.first(_STAFF_MOVES, thread=self.id)
            return row is None or bool(row[0] != self._staff_moves)

        # Reading one row of SQLite takes less than the change of threads would.
        if has_moved() if self._database.is_sqlite else await in_thread(has_moved):
            await self.commit(lambda tx: None)

    def tell(self, action: ThreadAction) -> None:
        """Note that the transcript now gives the action's status."""
        action.told = str(action.entry.status)
        self.defer(partial(self.calls.record_told, result_seq=action.result_seq, entry=action.entry))

    def defer(self, work: Callable[[Transaction], object]) -> None:
        """Do `work` in the next commit, together with the messages so far."""
        self._deferred.append(work)

    def flush(self, tx: Transaction) -> None:
        deferred, self._deferred = self._deferred, []
        for work in deferred:
            work(tx)
        self.transcript.save(tx)
        if not self._handoff_saved:
            self._save_handoff(tx)

    async def commit(self, work: Callable[[Transaction], T]) -> T:
        """Store what has waited in memory, and do `work` on actions that are up to date."""

        def fenced(tx: Transaction) -> T:
            news = self.lease.check(tx)
            self._follow_staff(tx, news)
            self.flush(tx)
            if news.has_wakeups:
                self.calls.catch_up(tx)
            result = work(tx)
            self.flush(tx)
            return result

        try:
            return await self._database.submit(fenced)
        except BaseException:
            # Memory is now ahead of the database, so none of it may be stored.
            self._ahead_of_database = True
            raise

    def release(self, tx: Transaction, status: str) -> None:
        """End the lease. The thread next wakes when one of its actions changes."""
        if self.checkpoint is not None:
            self.checkpoint.message_count = self.transcript.end
            checkpoint_rows.store(tx, self.checkpoint, alone=True)
        self.lease.end(tx, status, self.transcript.start)

    async def give_up(self, error: str | None) -> None:
        """End the lease of a run that could not finish. A thread that keeps failing waits longer each time."""
        failures = self.failures + (error is not None)
        pause = 0 if failures < 2 else backoff(failures - 1, first=2, longest=MAX_BACKOFF_SECONDS)

        def work(tx: Transaction) -> None:
            news = self.lease.check(tx)
            if not self._ahead_of_database:
                self._follow_staff(tx, news)
                self.flush(tx)
            checkpoint_rows.drop(tx, self.id)
            # Left there, this run's own wake-ups would cut the pause short.
            self.calls.note_wakeups(tx)
            start = self._row.window_start
            self.lease.end(tx, "interrupted", start, wake_at=tx.now + pause, failures=failures, error=error)

        try:
            await self._database.submit(work)
        except (LeaseLost, StorageError) as cause:
            log.warning("Thread %s was not released: %s", self.id, cause)

    def _follow_staff(self, tx: Transaction, news: News) -> None:
        if news.staff_moves == self._staff_moves:
            return
        self._staff_moves, self.taken_by = news.staff_moves, news.taken_by
        if self.taken_by is not None or self.transcript.staff_have_answered(tx):
            self.overtaken = True
            self.unsaid += self.transcript.unsay()
            self._handoff_saved, self._summary = True, None
        moved = self.transcript.catch_up(tx)
        if self._handoff_saved:
            self._handoff_seq = news.handoff_seq
        elif self._handoff_seq in moved:
            self._handoff_seq = moved[self._handoff_seq]

    def _save_handoff(self, tx: Transaction) -> None:
        (summary,) = tx.first(_HAND_OFF, thread=self.id, seq=self._handoff_seq, now=tx.now, summary=self._summary)
        self._handoff_saved, self._summary = True, None
        if not self.must_hand_off:
            about: dict[str, Any] = {"agent": self.agent, "thread_id": self.id, "user": self.user, "summary": summary}
            chain.record(tx, "handed_off", actor=SIGNOFF, **about)
            announce(tx, "handoff", status="handoff", reply=self.transcript.reply_to(), **about)
