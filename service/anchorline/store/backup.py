"""Backups. A backup is one SQLite file, whichever database it came from or goes to."""

import shutil
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, delete, exc, func, insert, select

from anchorline.errors import Conflict, Invalid
from anchorline.settings import sqlite_url
from anchorline.store.database import Database
from anchorline.store.migrate import latest_revision, migrate, revision_of
from anchorline.store.tables import all_tables
from anchorline.store.tables.core import banks, blobs


def back_up(database: Database, path: Path) -> None:
    """Copy one moment of a database, which may be in use. The file appears only when whole."""
    if path.exists():
        raise Conflict("file_exists", f"{path} exists already. Choose another name.")
    with database.snapshot() as source, TemporaryDirectory(dir=path.parent) as folder:
        if revision_of(source) != latest_revision():
            raise Conflict(
                "schema_differs",
                "The database is empty or belongs to another release. "
                "Check the settings, and back up with the release that serves it.",
            )
        draft = Path(folder) / "backup.db"
        with closing(Database(sqlite_url(draft))) as copy:
            migrate(copy)
            with copy.write() as target:
                _replace_rows(source, target)
        draft.rename(path)


def restore(database: Database, path: Path) -> None:
    """Load a backup of this or an earlier release into a database that holds no bank."""
    with TemporaryDirectory() as folder:
        draft = Path(shutil.copyfile(path, Path(folder) / "backup.db"))
        with closing(Database(sqlite_url(draft))) as copy:
            _require_backup(copy, path)
            migrate(copy)
            migrate(database)
            with copy.snapshot() as source, database.write() as target:
                if target.scalar(select(banks.c.id).limit(1)):
                    raise Conflict(
                        "database_not_empty", "The database holds banks. Restore into a new one."
                    )
                _replace_rows(source, target)
                if not database.is_sqlite:
                    _advance_sequences(target)


def _require_backup(copy: Database, path: Path) -> None:
    refusal = Invalid("not_a_backup", f"{path} is not a whole Anchorline backup.")
    try:
        with copy.read() as connection:
            whole = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
            if not whole or revision_of(connection) is None:
                raise refusal
    except exc.DatabaseError as error:
        raise refusal from error


def _replace_rows(source: Connection, target: Connection) -> None:
    tables = all_tables().sorted_tables
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        query = select(table).execution_options(yield_per=4 if table is blobs else 50)
        for rows in source.execute(query).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])


def _advance_sequences(connection: Connection) -> None:
    for table in all_tables().sorted_tables:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            connection.execute(select(func.setval(sequence, func.max(column))))
