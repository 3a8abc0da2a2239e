"""Where a paused run is kept, for the frameworks that leave that to the application."""

import sqlite3


class Shelf:
    def __init__(self, path):
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=60)
        self.connection.execute("PRAGMA journal_mode = WAL")
        self.connection.execute("CREATE TABLE shelf (thread TEXT PRIMARY KEY, state)")

    def put(self, thread, state):
        self.connection.execute("REPLACE INTO shelf VALUES (?, ?)", (thread, state))

    def get(self, thread):
        row = self.connection.execute("SELECT state FROM shelf WHERE thread = ?", (thread,)).fetchone()
        return row and row[0]
