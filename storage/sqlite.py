"""What SQLite needs in order to be durable, private and safe between processes."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event

from .errors import StorageError

BUSY_SECONDS = 15
# The first with RETURNING.
_OLDEST_VERSION = (3, 35)
_LOG_BYTES = 4 << 20
# Each table and index takes a page, and a commit writes a page of each that it touches, so small pages do less.
# Below this size, searches slow down too much. A file keeps the size that it was made with.
_PRAGMAS = f"""
    PRAGMA page_size = 2048;
    PRAGMA foreign_keys = ON;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA wal_autocheckpoint = 0;
    PRAGMA journal_size_limit = {_LOG_BYTES};
"""


def sqlite_engine(url: URL, *, create: bool) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST_VERSION:
        version = ".".join(map(str, sqlite3.sqlite_version_info))
        raise StorageError(
            f"This Python has SQLite {version}, and Signoff needs 3.35 or later. Use a newer build, or PostgreSQL."
        )
    if url.database in (None, "", ":memory:") or "uri" in url.query:
        raise StorageError(f"{url} names no plain file, and approvals must outlive the process. Use sqlite:///NAME.db.")
    # SQLite keeps its log beside the real file, not beside a symbolic link to it.
    path = Path(os.path.realpath(os.path.expanduser(url.database or "")))
    if not path.exists():
        if not create:
            raise StorageError(f"There is no database at {path}. Name the agent's database with --db or SIGNOFF_DB.")
        try:
            with contextlib.suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise StorageError(f"Can't create the database {path}: {error.strerror}.") from error
    engine = create_engine(
        url.set(database=str(path), query={"timeout": str(BUSY_SECONDS), **url.query}),
        isolation_level="AUTOCOMMIT",
        pool_use_lifo=True,
        max_overflow=-1,
    )
    event.listen(engine, "connect", lambda connection, _: connection.executescript(_PRAGMAS))
    return engine


def use_write_ahead_log(connection: Any) -> None:
    # Changing the journal mode ignores the busy timeout when two processes try it together.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def fold_log_if_long(engine: Engine) -> None:
    """Move a long write-ahead log into the database, while holding the write lock.

    Before 3.51.3, SQLite can corrupt a file when one connection does this while another commits (the "WAL-reset bug").
    So its automatic checkpoints are off, and here nobody can commit.
    """
    if _length(f"{engine.url.database}-wal") <= _LOG_BYTES:
        return
    with contextlib.closing(engine.raw_connection()) as guard, contextlib.closing(engine.raw_connection()) as folder:
        guard.cursor().execute("BEGIN IMMEDIATE")
        folder.cursor().execute("PRAGMA wal_checkpoint(PASSIVE)")
        guard.rollback()


def _length(path: str) -> int:
    # After a `stat`, Linux gives the next write a new timestamp, which the next commit must then sync as well.
    file = os.open(path, os.O_RDONLY)
    try:
        return os.lseek(file, 0, os.SEEK_END)
    finally:
        os.close(file)


def rebuild(engine: Engine) -> None:
    """Rewrite the file and empty its log. `secure_delete` misses the copies that rows leave as they move about."""
    with contextlib.closing(engine.raw_connection()) as connection:
        cursor = connection.cursor()
        cursor.execute("VACUUM")
        # This kind of checkpoint holds the write lock by itself.
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(blocked, _, _)] = cursor.fetchall()
    if blocked:
        raise StorageError(
            "The rows are erased, but a long read keeps their old bytes in the write-ahead log. Run forget again."
        )
