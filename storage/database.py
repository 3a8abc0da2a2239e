"""Opens a database by its URL, and runs transactions on it."""

import asyncio
import logging
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar, cast

from sqlalchemy import ClauseElement, exc
from sqlalchemy.engine.interfaces import DBAPICursor

from . import versions
from .connections import Connections
from .errors import StorageError
from .postgres import listening, parse_url, postgres_engine
from .postgres_transaction import PostgresTransaction
from .sqlite import fold_log_if_long, rebuild, sqlite_engine, use_write_ahead_log
from .transaction import Transaction, compiled
from .writer import Done, Work, Writer

T = TypeVar("T")
DEFAULT_URL = "sqlite:///signoff.db"
POLL_SECONDS = 0.1

log = logging.getLogger("signoff.storage")
# Alembic keeps its state in a module, and closing a newly made file would drop another thread's locks on it.
_opening = threading.Lock()
_databases: weakref.WeakSet["Database"] = weakref.WeakSet()


class Database:
    """A SQLite file or a PostgreSQL database in this release's format.

    Args:
        url: By default `SIGNOFF_DB`, else `sqlite:///signoff.db`.
        create: If false, a missing database is an error.
    """

    def __init__(self, url: str | None = None, *, create: bool = True) -> None:
        try:
            parsed = parse_url(url or os.environ.get("SIGNOFF_DB") or DEFAULT_URL)
        except (exc.ArgumentError, ValueError):
            raise StorageError(
                f"The database setting is not a URL such as {DEFAULT_URL} or postgresql://HOST/NAME."
            ) from None
        backend = parsed.get_backend_name()
        if backend not in ("sqlite", "postgresql", "postgres"):
            raise StorageError(f"Signoff stores its data in SQLite or PostgreSQL, not in {backend}.")
        self.is_sqlite = backend == "sqlite"
        self._transaction = Transaction if self.is_sqlite else PostgresTransaction
        self.name = str(parsed.set(query={}))
        self._writer: Writer | None = None
        self._queueing = threading.Lock()
        # Threads of one process queue here, because SQLite makes a waiting writer sleep and try again.
        self._turn = threading.Lock()
        with _opening:
            self._engine = (
                sqlite_engine(parsed.set(drivername="sqlite"), create=create)
                if self.is_sqlite
                else postgres_engine(parsed)
            )
            self._driver_error: Any = self._engine.dialect.loaded_dbapi.Error
            self._faults = (self._driver_error, exc.DBAPIError, exc.TimeoutError)
            try:
                self._prepare(create)
            except BaseException:
                self._engine.dispose()
                raise
        self._connections = Connections(self._engine)
        weakref.finalize(self, self._connections.close)
        _databases.add(self)

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent view, which holds up no writer."""
        with self._begun(self._transaction.BEGIN_READ) as cursor:
            yield self._transaction(cursor, self._engine.dialect)

    def first(self, statement: ClauseElement, /, **values: Any) -> Any:
        """The first row of one query, which needs no transaction around it."""
        query = compiled(statement, self._engine.dialect)
        with self._explained():
            connection, cursor = self._connections.begin(query.sql, query.parameters(values))
            rows = cursor.fetchall()
        self._connections.keep(connection)
        return rows[0] if rows else None

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in a transaction. It is on disk when this returns, and undone if `work` raises."""
        if self._turn.locked():
            # Work that would have to wait anyway can share one sync to disk with the rest.
            answer: queue.SimpleQueue[Done] = queue.SimpleQueue()
            self._enqueue(work, answer.put)
            result, error = answer.get()
        else:
            [(result, error)] = self._commit([work])
        if error is not None:
            raise error
        return cast(T, result)

    def submit(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """`write` for coroutines."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._enqueue(work, lambda done: future.get_loop().call_soon_threadsafe(_settle, future, *done))
        return future

    @contextmanager
    def watch(self) -> Iterator[Callable[[float], object]]:
        """Give a function that sleeps for at most the seconds given, and less if there may be new work."""
        if self.is_sqlite:
            yield lambda seconds: time.sleep(min(seconds, POLL_SECONDS))
        else:
            with self._explained(), listening(self._engine) as sleep:
                yield sleep

    def scrub(self) -> None:
        """Leave no bytes of deleted rows in a SQLite file."""
        if self.is_sqlite:
            with self._explained():
                rebuild(self._engine)

    def close(self) -> None:
        """Let go of threads and connections. A later use opens new ones."""
        with self._queueing:
            writer, self._writer = self._writer, None
        if writer is not None:
            writer.finish()
            writer.join()
        self._connections.close()

    def _enqueue(self, work: Work, report: Callable[[Done], object]) -> None:
        with self._queueing:
            if self._writer is None:
                threads, batch = (1, 64) if self.is_sqlite else (6, 1)
                self._writer = Writer(self._commit, threads=threads, batch=batch)
            self._writer.submit(work, report)

    def _prepare(self, create: bool) -> None:
        with self._explained(), self._engine.connect() as connection:
            version = versions.stored_version(connection)
            if version is None and not create:
                raise StorageError(f"{self.name} holds no Signoff data. Name the agent's database with --db.")
            if self.is_sqlite:
                use_write_ahead_log(connection.connection.driver_connection)
            if version != versions.CURRENT:
                versions.migrate(connection)

    def _commit(self, works: list[Work]) -> list[Done]:
        with self._turn if self.is_sqlite else nullcontext():
            with self._begun(self._transaction.BEGIN_WRITE) as cursor:
                if len(works) == 1:
                    outcomes: list[Done] = [(self._perform(works[0], cursor), None)]
                else:
                    outcomes = [self._perform_apart(work, cursor) for work in works]
            if self.is_sqlite:
                self._tidy()
        return outcomes

    def _perform(self, work: Work, cursor: DBAPICursor) -> object:
        transaction = self._transaction(cursor, self._engine.dialect)
        result = work(transaction)
        transaction.finish()
        return result

    def _perform_apart(self, work: Work, cursor: DBAPICursor) -> tuple[object, Exception | None]:
        """Work that raises is undone alone. A fault of the database undoes the whole batch."""
        cursor.execute("SAVEPOINT work")
        try:
            outcome = self._perform(work, cursor), None
        except self._driver_error:
            raise
        except Exception as error:
            cursor.execute("ROLLBACK TO work")
            return None, error
        cursor.execute("RELEASE work")
        return outcome

    def _tidy(self) -> None:
        try:
            fold_log_if_long(self._engine)
        except (self._driver_error, OSError) as error:
            log.warning("The commit is safe, but the write-ahead log could not be shortened: %s", error)

    @contextmanager
    def _begun(self, begin: str) -> Iterator[DBAPICursor]:
        try:
            connection, cursor = self._connections.begin(begin)
            try:
                yield cursor
                cursor.execute("COMMIT")
            except BaseException as error:
                self._connections.roll_back(connection, error)
                raise
            self._connections.keep(connection)
        except self._faults as error:
            raise self._explain(error) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            raise self._explain(error) from error

    def _explain(self, error: BaseException) -> StorageError:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        if "database is locked" in cause:
            cause += ", because another process is stuck in a write. End that process"
        return StorageError(f"Can't use the database {self.name}: {cause}.")


def _settle(future: asyncio.Future[Any], result: object, error: BaseException | None) -> None:
    if future.cancelled():
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)


def _before_fork() -> None:
    # A connection must not cross a fork, as in Celery's and Gunicorn's workers. Both sides open new ones.
    for database in _databases:
        with database._turn:
            database._connections.close()


def _after_fork() -> None:
    for database in _databases:
        database._writer, database._turn, database._queueing = None, threading.Lock(), threading.Lock()
        database._connections.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
