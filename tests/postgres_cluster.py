"""A throwaway PostgreSQL cluster on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg


class Cluster:
    def __init__(self, *, durable=False):
        self._durable = durable
        self._numbers = itertools.count(1)
        # PostgreSQL refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None

    @staticmethod
    def programs():
        """The folder of the server's programs, or None."""
        if found := shutil.which("initdb"):
            return Path(found).parent
        return max((path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="signoff-pg-")
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "--no-sync", "--auth=trust", "--username=signoff", "--encoding=UTF8", "--locale=C")
        self.start()
        return self

    def __exit__(self, *exception):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -c max_connections=200 -c fsync={self._durable}"
        if not self._durable:
            settings += " -c wal_level=minimal -c max_wal_senders=0 -c autovacuum=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", settings)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        name, server = f"test_{next(self._numbers)}", f"postgresql://signoff@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs() / program, "--pgdata", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
