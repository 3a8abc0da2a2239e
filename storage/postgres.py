"""What PostgreSQL needs so that no host can hold the others up."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

from .errors import StorageError
from .transaction import CHANNEL

# The server ends a transaction whose process froze, and so frees its locks; an operator's own limits stand. The locking
# here relies on each statement seeing what was committed before it.
_SETTINGS = """
    SELECT set_config(name, seconds, false)
    FROM (VALUES ('idle_in_transaction_session_timeout', '10s'), ('lock_timeout', '15s')) AS limits (name, seconds)
    WHERE current_setting(name) = '0';
    SET default_transaction_isolation = 'read committed';
"""
_TIMEOUTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "15"}


def postgres_engine(url: URL) -> Engine:
    if importlib.util.find_spec("psycopg") is None:
        raise StorageError("PostgreSQL needs its driver. Run: pip install 'signoff[postgres]'")
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query}),
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        pool_use_lifo=True,
        pool_size=8,
    )
    event.listen(engine, "connect", lambda connection, _: connection.execute(_SETTINGS))
    return engine


@contextmanager
def listening(engine: Engine) -> Iterator[Callable[[float], object]]:
    """Give a function that sleeps for so many seconds, or until a transaction anywhere wakes the workers."""
    pooled = engine.raw_connection()
    connection: Any = pooled.driver_connection
    try:
        connection.execute(f"LISTEN {CHANNEL}")
        yield lambda seconds: list(connection.notifies(timeout=seconds, stop_after=1))
    finally:
        pooled.invalidate()
