"""What PostgreSQL needs so that no host can hold the others up."""

import importlib.util
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url

from .connections import POOL_SIZE
from .errors import StorageError
from .postgres_transaction import CHANNEL

# The server ends a transaction whose process froze, and so frees its locks; an operator's own limits stand. The locking
# here relies on each statement seeing what was committed before it.
_SETTINGS = """
    SELECT set_config(name, seconds, false)
    FROM (VALUES ('idle_in_transaction_session_timeout', '10s'), ('lock_timeout', '15s')) AS limits (name, seconds)
    WHERE current_setting(name) = '0';
    SET default_transaction_isolation = 'read committed';
"""
_TIMEOUTS = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "15"}
# Several hosts, or a socket's folder in percent escapes. libpq reads these, and SQLAlchemy does not.
_LIBPQ_ONLY = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(?P<rest>(?:[^/]*@)?[^/?@,%]*[,%][^/?@]*(?:[/?].*)?)")


def parse_url(text: str) -> URL:
    """A database's URL, also in the forms that only libpq knows. Raises `ValueError` or `ArgumentError`."""
    match = _LIBPQ_ONLY.fullmatch(text) if isinstance(text, str) else None
    if match is None:
        return make_url(text)
    _require_driver()
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        settings = {name: str(value) for name, value in conninfo_to_dict(f"postgresql://{match['rest']}").items()}
    except ProgrammingError:
        # libpq's own message may quote the password.
        raise ValueError("libpq can't read this URL.") from None
    user, password, name = (settings.pop(part, None) for part in ("user", "password", "dbname"))
    hosts, ports = settings.get("host", ""), settings.get("port", "")
    if ports and "," not in ports:
        settings["port"] = ",".join([ports] * len(hosts.split(",")))
    # Of several hosts, only the primary can serve.
    query = {"target_session_attrs": "read-write", **settings}
    return URL.create("postgresql", user, password, hosts, database=name, query=query)


def postgres_engine(url: URL) -> Engine:
    _require_driver()
    from psycopg import RawCursor

    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query, "client_encoding": "UTF8"}),
        isolation_level="AUTOCOMMIT",
        pool_use_lifo=True,
        # Overflow connections would be closed and opened again all the time under load.
        pool_size=POOL_SIZE,
        max_overflow=0,
        # The server's own placeholders. psycopg would otherwise parse a long statement anew each time.
        paramstyle="numeric_dollar",
        connect_args={"cursor_factory": RawCursor},
    )
    event.listen(engine, "connect", _set_up)
    return engine


def _require_driver() -> None:
    if importlib.util.find_spec("psycopg") is None:
        raise StorageError("PostgreSQL needs its driver. Run: pip install 'psycopg[binary]'")


def _set_up(connection: Any, _: object) -> None:
    # In any other encoding, the result of a payment that was made could prove impossible to store.
    encoding = connection.info.parameter_status("server_encoding")
    if encoding not in ("UTF8", None):
        name = connection.info.dbname
        connection.close()
        raise StorageError(
            f"The database {name} has the encoding {encoding}, and Signoff needs UTF8 to store any text. "
            "Make one with: createdb --encoding=UTF8 --locale=C --template=template0 NAME"
        )
    connection.execute(_SETTINGS)


@contextmanager
def listening(engine: Engine) -> Iterator[Callable[[float], object]]:
    """Give a function that sleeps for a number of seconds, or until a transaction anywhere wakes the workers."""
    pooled = engine.raw_connection()
    connection: Any = pooled.driver_connection
    try:
        connection.execute(f"LISTEN {CHANNEL}")
        yield lambda seconds: list(connection.notifies(timeout=seconds, stop_after=1))
    finally:
        pooled.invalidate()
