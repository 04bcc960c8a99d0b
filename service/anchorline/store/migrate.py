"""Bring a database up to this release's schema. Any number of processes may try at once."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from anchorline.errors import Conflict
from anchorline.store.database import Database

_ADVISORY_LOCK = 0x616E63686F72


def migrate(database: Database) -> None:
    """Apply the missing migrations in one transaction."""
    config = _config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    lock = _sqlite_transaction if database.is_sqlite else _postgresql_transaction
    with lock(database) as connection:
        found = revision_of(connection)
        if found and found not in known:
            raise Conflict(
                "database_too_new",
                f"The database has schema {found!r}, from a later release. Install that release.",
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def latest_revision() -> str | None:
    return ScriptDirectory.from_config(_config()).get_current_head()


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "anchorline_migrations:")
    return config


@contextmanager
def _postgresql_transaction(database: Database) -> Iterator[Connection]:
    with database.write() as connection:
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        yield connection


@contextmanager
def _sqlite_transaction(database: Database) -> Iterator[Connection]:
    path = Path(str(database.engine.url.database))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Turning WAL on does not wait for other processes, so they take turns by a file lock.
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        path.touch(mode=0o600)
        with database.read() as connection:
            connection.detach()
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # With foreign keys on, rebuilding a table would delete the rows that refer to it.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            before = revision_of(connection)
            yield connection
            changed = revision_of(connection) != before
            if changed and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise Conflict("migration_failed", "The migration would break a foreign key.")
            connection.commit()
