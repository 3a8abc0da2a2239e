"""Lends a database's connections, one for each transaction."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Engine, PoolProxiedConnection
from sqlalchemy.engine.interfaces import DBAPICursor

# After a restart of the server, all that are open are lost.
MAX_LOST_CONNECTIONS = 20
POOL_SIZE, KEPT = 18, 8

_inherited: list[PoolProxiedConnection] = []


class Connections:
    """A few stay checked out between transactions, since the way through the pool costs as much as a small one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._driver_error: Any = engine.dialect.loaded_dbapi.Error
        self._idle: deque[PoolProxiedConnection] = deque()

    def begin(self, statement: str, parameters: Sequence[Any] = ()) -> tuple[PoolProxiedConnection, DBAPICursor]:
        """The first statement itself finds out whether the server has hung up, which saves every transaction a ping."""
        retries_left = MAX_LOST_CONNECTIONS
        while True:
            connection = self._take()
            try:
                cursor = connection.cursor()
                cursor.execute(statement, parameters)
                return connection, cursor
            except BaseException as error:
                # Only a server's connection says whether it is closed.
                is_lost = getattr(connection.driver_connection, "closed", False)
                self.roll_back(connection, error)
                if not (is_lost and retries_left):
                    raise
            retries_left -= 1

    def keep(self, connection: PoolProxiedConnection) -> None:
        """Take back a connection that is in no transaction."""
        pool: Any = self._engine.pool
        # Once the pool is empty, threads may be waiting at it, and they would not notice a connection kept here.
        if len(self._idle) < KEPT and pool.checkedout() < POOL_SIZE:
            self._idle.append(connection)
        else:
            connection.close()

    def roll_back(self, connection: PoolProxiedConnection, error: BaseException) -> None:
        """Take back a connection after `error`."""
        # SQLite's is left to be rolled back: closed, it would keep its lock for as long as the error lives.
        if isinstance(error, self._driver_error) and self._engine.dialect.name != "sqlite":
            connection.invalidate()
        # The pool rolls back whatever is returned to it uncommitted.
        connection.close()

    def close(self) -> None:
        """A later use opens new ones."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        self._engine.dispose()

    def disown(self) -> None:
        """In a forked child, leave the parent's connections untouched, even by the garbage collector."""
        _inherited.extend(self._idle)
        self._idle.clear()
        self._engine.dispose(close=False)

    def _take(self) -> PoolProxiedConnection:
        try:
            return self._idle.pop()
        except IndexError:
            return self._engine.raw_connection()
