"""A database is made once, in the declared form, and one that isn't ours to change is left as it is."""

import os
import stat
from contextlib import closing
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from proofs.rig.customers import open_when_all_are_ready
from proofs.rig.processes import PATIENCE, forks
from proofs.rig.shop import sql
from sqlalchemy import NullPool, create_engine, inspect
from till import refund

from signoff.storage import Database, StorageError, versions
from signoff.storage.tables import metadata


def test_the_current_format_is_the_newest_migration():
    assert ScriptDirectory(Path(versions.__file__).with_name("migrations")).get_current_head() == versions.CURRENT


def test_several_processes_open_one_new_database_at_once(any_db):
    together = forks().Barrier(6)
    processes = [forks().Process(target=open_when_all_are_ready, args=(any_db, together)) for _ in range(6)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(PATIENCE)
    assert [process.exitcode for process in processes] == [0] * 6
    assert sql(any_db, f"SELECT * FROM {versions.VERSION_TABLE}") == [(versions.CURRENT,)]


def test_a_newer_format_is_refused_untouched(any_db, tmp_path):
    def state():
        return inspect(create_engine(any_db, poolclass=NullPool)).get_table_names(), [
            path.read_bytes() for path in tmp_path.iterdir()
        ]

    sql(
        any_db,
        f"CREATE TABLE {versions.VERSION_TABLE} (version_num TEXT)",
        f"INSERT INTO {versions.VERSION_TABLE} VALUES ('9999')",
    )
    before = state()
    with pytest.raises(StorageError, match=r"format 9999, newer .* Upgrade Signoff"):
        Database(any_db)
    assert state() == before


def test_a_sqlite_file_and_its_log_are_readable_by_their_owner_only(agent_for, till, server, tmp_path):
    server.script(refund())
    umask = os.umask(0)
    try:
        agent_for(till.tools).run("Refund")
    finally:
        os.umask(umask)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    assert modes == {"signoff.db": 0o600, "signoff.db-wal": 0o600, "signoff.db-shm": 0o600}


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("signoff.db", "not a URL"),
        ("sqlite://", "must outlive the process"),
        ("sqlite:///missing/signoff.db", "No such file or directory"),
        ("sqlite:///notes.txt", "not a database"),
        ("mysql://127.0.0.1/shop", "not in mysql"),
    ],
)
def test_a_url_that_cannot_serve_is_refused_with_the_cause(url, cause):
    Path("notes.txt").write_text("Remember the milk. " * 10)
    with pytest.raises(StorageError, match=cause):
        Database(url)


def test_an_error_never_shows_the_password(cluster):
    with pytest.raises(StorageError, match="does not exist") as raised:
        Database(f"postgresql://signoff:hunter2@127.0.0.1:{cluster.port}/missing?password=hunter2")
    assert "hunter2" not in str(raised.value)


def test_the_write_ahead_log_stays_short(db, tmp_path):
    with closing(Database(db)) as database:
        add = metadata.tables["signoff_audit_payloads"].insert()
        for seq in range(24):
            database.write(lambda tx, seq=seq: tx.run(add, seq=seq, user=None, salt="", payload="x" * 2**20))
        assert (tmp_path / "signoff.db-wal").stat().st_size < 8 * 2**20
    assert sql(db, "SELECT count(*) FROM signoff_audit_payloads") == [(24,)]
