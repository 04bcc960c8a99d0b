"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from anchorline.errors import Invalid, Unavailable

_POSTGRESQL_TIMEOUTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}
_POSTGRESQL_DISK_FULL = "53100"
_SQLITE_PRAGMAS = ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON")


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _create_engine(_parse(url))
        self.is_sqlite = self.engine.dialect.name == "sqlite"

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with translated_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends."""
        with translated_errors(), self.engine.begin() as connection:
            # SQLite fails at once if a reader turns writer, so writers queue up front.
            # PostgreSQL drops a process that froze while holding locks.
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE"
                if self.is_sqlite
                else "SET LOCAL idle_in_transaction_session_timeout = '30s'"
            )
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection whose queries all see the same moment."""
        with self.read() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def translated_errors() -> Iterator[None]:
    """Reword the failures that are no fault of the code."""
    try:
        yield
    except exc.DataError as error:
        raise Invalid("invalid_value", "A value cannot be stored or looked up.") from error
    except (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError) as error:
        cause = getattr(error, "orig", None)
        if (
            getattr(cause, "sqlite_errorcode", None)
            in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
            or getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL
        ):
            raise storage_full() from error
        raise unreachable() from error


def storage_full() -> Unavailable:
    return Unavailable("storage_full", "The disk is full or failing. Nothing was stored.")


def unreachable() -> Unavailable:
    return Unavailable("database_unavailable", "The database does not answer. Try again shortly.")


def _parse(text: str) -> URL:
    refusal = Invalid(
        "invalid_database_url",
        "The database URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.",
    )
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        raise refusal from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_TIMEOUTS, **url.query})
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise refusal
    return url


def _create_engine(url: URL) -> Engine:
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": 15, "pool_timeout": 10}
    if url.drivername != "sqlite":
        return create_engine(url, pool_pre_ping=True, **options)
    engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine
