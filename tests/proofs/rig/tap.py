"""Watches commits from underneath, in the database driver, so that the product needs no hook for tests."""

import re
import sqlite3
from contextlib import contextmanager

import psycopg
from sqlalchemy import Engine, event

WRITE = re.compile(r"(WITH \w+ AS \()?(INSERT|UPDATE|DELETE)")
RENEWAL = re.compile(r"UPDATE signoff_(threads|actions) SET wake_at=\S+ WHERE")


@contextmanager
def tapped(reach):
    """On new connections, `reach` hears "begin", "statement", "before commit", "after commit" and "end".

    A commit counts if it stores anything but a lease's renewal, which comes by the clock and not by the workflow.
    """

    class Tap:
        wrote = False

        def execute(self, statement, *values, **options):
            if statement.startswith("BEGIN"):
                reach("begin")
            reach("statement")
            self.wrote |= bool(WRITE.match(statement)) and not RENEWAL.match(statement)
            counts = self.wrote and statement == "COMMIT"
            if counts:
                reach("before commit")
            result = super().execute(statement, *values, **options)
            if counts:
                reach("after commit")
            if statement == "COMMIT":
                reach("end")
            return result

        def executemany(self, *arguments):
            self.wrote = True
            return super().executemany(*arguments)

    class SQLiteCursor(Tap, sqlite3.Cursor):
        pass

    class SQLiteConnection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(SQLiteCursor)

    def connecting(dialect, record, arguments, options):
        if dialect.name == "sqlite":
            return dialect.connect(*arguments, **options, factory=SQLiteConnection)

        class PostgresCursor(Tap, options.get("cursor_factory", psycopg.Cursor)):
            pass

        return dialect.connect(*arguments, **options | {"cursor_factory": PostgresCursor})

    event.listen(Engine, "do_connect", connecting)
    try:
        yield
    finally:
        event.remove(Engine, "do_connect", connecting)
