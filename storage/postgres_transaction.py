"""One transaction on PostgreSQL, where writers take locks and each statement is a round trip."""

import functools
import re
from typing import Any

from sqlalchemy import ClauseElement, Dialect, Insert, Table, bindparam, func, select, text
from sqlalchemy.engine.interfaces import DBAPICursor

from .transaction import Transaction, compiled

CHANNEL = "signoff"
INSERTS_AT_ONCE = 16

_CLOCK = "SELECT extract(epoch FROM clock_timestamp())::float8"
_READ_CLOCK = text(_CLOCK)
_LOCK = select(func.pg_advisory_xact_lock(func.hashtextextended(bindparam("key"), 0)))


class PostgresTransaction(Transaction):
    """Inserts that follow one another are sent as one statement, before whatever comes next.

    psycopg's own ways to batch, `pipeline` and `executemany`, stop the server's idle timer. With those, a frozen
    process would keep its locks for good.
    """

    BEGIN_READ, BEGIN_WRITE = f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_CLOCK}", f"BEGIN; {_CLOCK}"
    is_only_writer = False

    def __init__(self, cursor: DBAPICursor, dialect: Dialect) -> None:
        super().__init__(cursor, dialect)
        self._locks: set[str] = set()
        self._wakes_workers = False
        self._inserts: list[Insert] = []
        self._parameters: list[Any] = []

    def run(self, statement: ClauseElement, /, **values: Any) -> int:
        if not isinstance(statement, Insert):
            return super().run(statement, **values)
        # The parts of one statement run in no set order, so rows that the server numbers must go one by one.
        is_numbered = _has_serial(statement) and any(map(_has_serial, self._inserts))
        if is_numbered or len(self._inserts) == INSERTS_AT_ONCE:
            self._send_inserts()
        self._parameters += compiled(statement, self._dialect).parameters(values)
        self._inserts.append(statement)
        return 0

    def run_many(self, statement: ClauseElement, rows: list[dict[str, Any]]) -> None:
        for row in rows:
            self.run(statement, **row)

    def clock(self) -> float:
        return float(self.first(_READ_CLOCK)[0])

    def lock(self, key: str) -> None:
        if key not in self._locks:
            self.run(_LOCK, key=f"signoff {key}")
            self._locks.add(key)

    def wake_workers(self) -> None:
        self._wakes_workers = True

    def finish(self) -> None:
        super().finish()
        self._send_inserts(notify=self._wakes_workers)

    def _began_at(self) -> float:
        self._cursor.nextset()
        [(now,)] = self._cursor.fetchall()
        return float(now)

    def _execute(self, statement: ClauseElement, values: dict[str, Any]) -> None:
        self._send_inserts()
        super()._execute(statement, values)

    def _send_inserts(self, *, notify: bool = False) -> None:
        if self._inserts or notify:
            sql, parameters = _together(tuple(self._inserts), self._dialect, notify), self._parameters
            self._inserts, self._parameters = [], []
            self._cursor.execute(sql, parameters)


@functools.lru_cache(maxsize=256)
def _has_serial(statement: Insert) -> bool:
    return isinstance(statement.table, Table) and statement.table.autoincrement_column is not None


@functools.lru_cache(maxsize=256)
def _together(inserts: tuple[Insert, ...], dialect: Dialect, notify: bool) -> str:
    parts, before = [], 0
    for number, statement in enumerate(inserts):
        query = compiled(statement, dialect)
        parts.append(f"insert_{number} AS ({_renumbered(query.sql, before)})")
        before += len(query.names)
    last = f"SELECT pg_notify('{CHANNEL}', '')" if notify else "SELECT"
    return f"WITH {', '.join(parts)} {last}" if parts else last


def _renumbered(sql: str, by: int) -> str:
    return re.sub(r"(?<=\$)\d+", lambda number: str(int(number[0]) + by), sql)
