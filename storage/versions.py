"""Bring a database to this release's format."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from .errors import StorageError
from .tables import metadata

# The newest migration. Naming it here spares every start the import of Alembic.
CURRENT = "0001"
VERSION_TABLE = "signoff_version"


def stored_version(connection: Connection) -> str | None:
    """The database's format version, or None if it has no tables of ours. Refuses one that we must not touch."""
    tables = set(inspect(connection).get_table_names())
    if VERSION_TABLE not in tables:
        if taken := sorted(tables & metadata.tables.keys()):
            raise StorageError(f"The database has another program's table '{taken[0]}'. Give Signoff one of its own.")
        return None
    version: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version is not None and version > CURRENT:
        raise StorageError(f"The database has format {version}, newer than this release's {CURRENT}. Upgrade Signoff.")
    return version


def migrate(connection: Connection) -> None:
    """Apply the missing migrations in one transaction. Of several processes one does it, and the rest find it done."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended('migrate', 0))")
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
    connection.exec_driver_sql("COMMIT")
