"""One transaction, as SQLite runs it. `postgres_transaction` adds what many writers and a network call for."""

import functools
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Dialect
from sqlalchemy.engine.interfaces import DBAPICursor


class Transaction:
    """Runs statements that were built once, at import, with a `bindparam` for each value. Rows are plain tuples."""

    # A deferred transaction that reads and then writes fails at once under contention, ignoring the busy timeout.
    BEGIN_READ, BEGIN_WRITE = "BEGIN", "BEGIN IMMEDIATE"
    # Whether no lock is needed, so that reading what to lock can be skipped.
    is_only_writer = True

    def __init__(self, cursor: DBAPICursor, dialect: Dialect) -> None:
        self._cursor = cursor
        self._dialect = dialect
        self._deferred: dict[Callable[[Transaction, list[Any]], None], list[Any]] = {}
        # The database's clock, as the transaction began.
        self.now = self._began_at()
        self.moment = datetime.fromtimestamp(self.now, UTC)

    def run(self, statement: ClauseElement, /, **values: Any) -> int:
        """Run a statement. For an update or a delete, count the rows that it changed."""
        self._execute(statement, values)
        return self._cursor.rowcount

    def run_many(self, statement: ClauseElement, rows: list[dict[str, Any]]) -> None:
        query = compiled(statement, self._dialect)
        self._cursor.executemany(query.sql, list(map(query.parameters, rows)))

    def all(self, statement: ClauseElement, /, **values: Any) -> list[Any]:
        self._execute(statement, values)
        return self._cursor.fetchall()  # type: ignore[return-value]

    def first(self, statement: ClauseElement, /, **values: Any) -> Any:
        self._execute(statement, values)
        rows = self._cursor.fetchall()
        return rows[0] if rows else None

    def clock(self) -> float:
        """The database's clock at this very moment, where `now` is too early."""
        return time.time()

    def lock(self, key: str) -> None:
        """Exclude other writers who name this key, until the commit. SQLite has only one writer anyway.

        Against deadlocks, locks are taken in this order: request, thread, user, audit log.
        """

    def wake_workers(self) -> None:
        """Have idle workers look for work after the commit. On SQLite they poll."""

    def defer(self, write: Callable[["Transaction", list[Any]], None], item: object) -> None:
        """Collect `item`, and pass all that were collected to `write` just before the commit."""
        self._deferred.setdefault(write, []).append(item)

    def finish(self) -> None:
        for write, items in self._deferred.items():
            write(self, items)

    def _began_at(self) -> float:
        return self.clock()

    def _execute(self, statement: ClauseElement, values: dict[str, Any]) -> None:
        query = compiled(statement, self._dialect)
        self._cursor.execute(query.sql, query.parameters(values))


class Query(NamedTuple):
    """A statement's text, the names of its parameters in their order, and the values that it brings along."""

    sql: str
    names: Sequence[str]
    literals: dict[str, Any]

    def parameters(self, values: dict[str, Any]) -> list[Any]:
        return list(map((self.literals | values if self.literals else values).__getitem__, self.names))


# Executing through SQLAlchemy costs several times what SQLite takes for these statements, so it only compiles them.
@functools.lru_cache(maxsize=1024)
def compiled(statement: ClauseElement, dialect: Dialect) -> Query:
    result: Any = statement.compile(dialect=dialect)
    literals = {name: bind.value for bind, name in result.bind_names.items() if not bind.required}
    return Query(str(result), result.positiontup, literals)
