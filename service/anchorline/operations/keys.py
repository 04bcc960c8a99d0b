"""API keys: stored hashed, shown once, revocable."""

import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import delete, insert, select, update

from anchorline.bank.document import BankId
from anchorline.errors import Conflict, NotFound, Unauthorized, quoted
from anchorline.operations.access import Actor, Role, digest_of
from anchorline.operations.audit import record
from anchorline.operations.context import Context, Transaction
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document, Name
from anchorline.store.columns import new_id, now
from anchorline.store.database import unreachable
from anchorline.store.tables.core import api_keys

FIRST_ADMIN = Actor("key_0", "first admin key", "admin")


class KeyRequest(Document):
    name: Name
    """Who holds the key. The audit log shows it."""
    role: Role
    banks: Annotated[list[BankId], Field(min_length=1, max_length=1000)] | None = None
    """The banks that the key is limited to. By default it serves them all."""


class KeyInfo(KeyRequest):
    id: str
    created_at: datetime
    revoked_at: datetime | None


class NewKey(KeyInfo):
    key: str
    """The secret. It cannot be shown again."""


def recognise(context: Context, digest: str) -> Actor | None:
    """The key with this digest, if memory alone can vouch for it. Never waits."""
    if context.directory.usable(context.settings.stale_keys_seconds):
        return context.directory.snapshot.keys.get(digest)
    return None


def authenticate(context: Context, digest: str) -> Actor:
    """The key whose secret has this digest, even if another process made it a moment ago."""
    if actor := recognise(context, digest):
        return actor
    context.directory.catch_up()
    if actor := recognise(context, digest):
        return actor
    if context.directory.cut_off:
        raise unreachable()
    raise Unauthorized("invalid_key", "The key is unknown or revoked.")


def create_key(context: Context, actor: Actor, request: KeyRequest) -> NewKey:
    actor.require_full_admin()
    secret = _new_secret()
    info = KeyInfo(**request.model_dump(), id=new_id("key"), created_at=now(), revoked_at=None)
    with context.write() as transaction:
        _store(transaction, actor, info, secret)
    return NewKey(**info.model_dump(), key=secret)


def list_keys(context: Context, actor: Actor, paging: Paging) -> Page[KeyInfo]:
    actor.require_full_admin()
    with context.read() as connection:
        return read_page(connection, select(api_keys), api_keys.c.id, paging, _info)


def revoke_key(context: Context, actor: Actor, key_id: str) -> None:
    actor.require_full_admin()
    with context.write() as transaction:
        transaction.revise()  # First, so that two admins cannot revoke each other at once.
        connection = transaction.connection
        key = connection.execute(select(api_keys).filter_by(id=key_id)).first()
        if key is None:
            raise NotFound("key_not_found", f"There is no key {quoted([key_id])}.")
        if key.revoked_at:
            return
        connection.execute(update(api_keys).filter_by(id=key_id).values(revoked_at=now()))
        admins = select(api_keys.c.id).filter_by(role="admin", revoked_at=None)
        if not connection.scalar(admins.where(api_keys.c.banks.is_(None)).limit(1)):
            raise Conflict(
                "last_admin_key", "This is the last key that can make keys. Make another first."
            )
        record(transaction, actor, "key.revoked", None, key=key_id, name=key.name)


def install_first_key(context: Context) -> str | None:
    """Make the configured or the saved key the first admin key. Returns it only if it is new.

    A new value replaces the old one, which is how a lost key is recovered.
    """
    path = context.settings.data_dir / "admin.key"
    configured = context.settings.admin_key
    made = None
    with context.write() as transaction:
        transaction.revise()  # First, so that processes that start together take turns.
        connection = transaction.connection
        saved = path.read_text().strip() if path.exists() else None
        secret = configured.get_secret_value() if configured else saved
        if not secret and not connection.scalar(select(api_keys.c.id).limit(1)):
            secret = made = _new_secret()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_text(secret + "\n")
        if secret and not connection.scalar(
            select(api_keys.c.id).filter_by(digest=digest_of(secret))
        ):
            _make_room_for_first_key(transaction)
            first = {"id": FIRST_ADMIN.id, "name": FIRST_ADMIN.name, "role": "admin"}
            info = _info(first | {"banks": None, "created_at": now(), "revoked_at": None})
            _store(transaction, FIRST_ADMIN, info, secret)
    if saved and saved != secret:
        path.unlink(missing_ok=True)  # Or a start without the setting would revive the old key.
    return made


def _make_room_for_first_key(transaction: Transaction) -> None:
    """A value that was revoked stays on record, so that no later start can revive it."""
    first = api_keys.c.id == FIRST_ADMIN.id
    transaction.connection.execute(delete(api_keys).where(first, api_keys.c.revoked_at.is_(None)))
    transaction.connection.execute(update(api_keys).where(first).values(id=new_id("key")))


def _new_secret() -> str:
    return f"al_{secrets.token_urlsafe(32)}"


def _store(transaction: Transaction, actor: Actor, info: KeyInfo, secret: str) -> None:
    transaction.revise()
    transaction.connection.execute(
        insert(api_keys).values(**info.model_dump(), digest=digest_of(secret))
    )
    details = info.model_dump(include={"name", "role", "banks"})
    record(transaction, actor, "key.created", None, key=info.id, **details)


def _info(row: Mapping[Any, Any]) -> KeyInfo:
    return KeyInfo(**{name: row[name] for name in KeyInfo.model_fields})
