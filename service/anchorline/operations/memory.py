"""What an API process keeps in memory, so that a score never waits for the database."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import structlog
from sqlalchemy import Connection, select

from anchorline.operations.access import Actor
from anchorline.store.database import Database
from anchorline.store.tables.core import api_keys, banks, revision

WATCH_SECONDS = 0.2
FRESH_SECONDS = 0.8
"""While the database answers, nothing older than this is used."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Snapshot:
    token: str = ""
    keys: Mapping[str, Actor] = field(default_factory=dict)
    """By digest."""
    active: Mapping[str, int] = field(default_factory=dict)
    latest: Mapping[str, int] = field(default_factory=dict)


class Directory:
    """The valid keys and each bank's active version, following the database."""

    def __init__(self, database_url: str) -> None:
        self.snapshot = Snapshot()
        self.cut_off = False
        # A connection of its own, or a revocation would wait for requests that hold all others.
        self._database = Database(database_url)
        self._confirmed = -float("inf")
        self._lock = threading.Lock()

    def usable(self, stale_seconds: float) -> bool:
        """Whether the snapshot is fresh or, in an outage, no older than the given limit."""
        age = time.monotonic() - self._confirmed
        return age < (stale_seconds if self.cut_off else FRESH_SECONDS)

    def catch_up(self) -> None:
        """Take in all that is committed by now, without waiting on a database known to be down."""
        if not self.cut_off:
            self._refresh()

    def watch(self, stop: threading.Event) -> None:
        while not stop.wait(WATCH_SECONDS):
            self._refresh()

    def close(self) -> None:
        self._database.close()

    def _refresh(self) -> None:
        asked = time.monotonic()
        if not self._lock.acquire(timeout=1):
            self.cut_off = True
            return
        try:
            if self._confirmed < asked:
                started = time.monotonic()
                with self._database.read() as connection:
                    self.snapshot = _read(connection, self.snapshot)
                self._confirmed = started
            if self.cut_off:
                log.info("database_regained")
            self.cut_off = False
        except Exception as error:  # Whatever it is, the watch must go on.
            if not self.cut_off:
                log.warning("database_lost", exception=type(error.__cause__ or error).__name__)
            self.cut_off = True
        finally:
            self._lock.release()


def _read(connection: Connection, known: Snapshot) -> Snapshot:
    token = connection.execute(select(revision.c.token)).scalar_one()
    if token == known.token:
        return known
    keys = connection.execute(select(api_keys).where(api_keys.c.revoked_at.is_(None))).all()
    versions = connection.execute(select(banks)).all()
    return Snapshot(
        token=token,
        keys={
            key.digest: Actor(key.id, key.name, key.role, key.banks and frozenset(key.banks))
            for key in keys
        },
        active={bank.id: bank.active_version for bank in versions},
        latest={bank.id: bank.latest_version for bank in versions},
    )


class VersionCache[T]:
    """What was built from the bank versions last used. A version never changes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._built: OrderedDict[tuple[str, int], T] = OrderedDict()
        self._building = threading.Lock()

    def peek(self, bank: str, version: int) -> T | None:
        try:
            self._built.move_to_end((bank, version))
            return self._built[bank, version]
        except KeyError:
            return None

    def get(self, bank: str, version: int, build: Callable[[], T]) -> T:
        if (found := self.peek(bank, version)) is not None:
            return found
        with self._building:
            if (found := self.peek(bank, version)) is None:
                found = self._built[bank, version] = build()
                if len(self._built) > self._size:
                    self._built.popitem(last=False)
            return found
