"""What every operation is given: settings, the database, and this process's memory."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection, update

from anchorline.operations.broker import Broker
from anchorline.operations.memory import Directory, VersionCache
from anchorline.settings import Settings
from anchorline.store.database import Database
from anchorline.store.tables.core import revision
lazy from anchorline.scoring.scorer import Scorer


@dataclass
class Transaction:
    """A connection that is writing, and what must follow its commit."""

    connection: Connection
    queued: list[str] = field(default_factory=list)
    """Jobs to tell the workers about."""
    revised: bool = False

    def revise(self) -> None:
        """Have every API process read the keys and the active versions again."""
        self.connection.execute(update(revision).values(token=secrets.token_hex(8)))
        self.revised = True


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database)
        self.directory = Directory(settings.database)
        self.scorers: VersionCache[Scorer] = VersionCache(settings.cached_versions)
        self.broker = Broker(settings) if settings.broker_url else None
        self.offload_slots: threading.Semaphore | None = None

    def read(self) -> AbstractContextManager[Connection]:
        return self.database.read()

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self.database.write() as connection:
            transaction = Transaction(connection)
            yield transaction
        if transaction.queued and self.broker:
            self.broker.send_soon(transaction.queued)
        if transaction.revised:
            self.directory.catch_up()

    def close(self) -> None:
        if self.broker:
            self.broker.close()
        self.directory.close()
        self.database.close()
