"""The LTI platforms that an admin registered, and the keys by which they know this service."""

from collections.abc import Set
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, RowMapping, delete, insert, select, update

from anchorline.errors import Forbidden, NotFound, quoted
from anchorline.lms.keys import SigningKey, generate_pair
from anchorline.lms.registration import Registration
from anchorline.operations.access import Actor
from anchorline.operations.audit import record
from anchorline.operations.context import Context, Transaction
from anchorline.operations.deliveries import cancel_deliveries_to
from anchorline.operations.paging import Page, Paging, read_page
from anchorline.schema import Document
from anchorline.store.columns import new_id, now
from anchorline.store.tables.deliveries import platforms, signing_keys


class Platform(Registration):
    id: str
    created_at: datetime

    def serves_any(self, banks: Set[str | None] | None) -> bool:
        """None stands for all banks, as on a key."""
        return self.banks is None or banks is None or not banks.isdisjoint(self.banks)


class PublicKey(Document):
    kty: Literal["RSA"] = "RSA"
    alg: Literal["RS256"] = "RS256"
    use: Literal["sig"] = "sig"
    kid: str
    n: str
    e: str


class KeySet(Document):
    keys: list[PublicKey]


def register_platform(context: Context, actor: Actor, registration: Registration) -> Platform:
    actor.require_full_admin()
    registration.check(context.settings.private_networks)
    row = {"id": new_id("lti"), "registration": registration.model_dump(), "created_at": now()}
    with context.write() as transaction:
        connection = transaction.connection
        connection.execute(insert(platforms), row)
        if not _public_keys(connection).keys:
            _add_key(transaction)
        platform = read_platform(connection, str(row["id"]))
        _record(transaction, actor, "platform.registered", platform)
    return platform


def replace_platform(
    context: Context, actor: Actor, platform_id: str, registration: Registration
) -> Platform:
    """Correct a registration. Deliveries use it from their next try."""
    actor.require_full_admin()
    registration.check(context.settings.private_networks)
    change = update(platforms).filter_by(id=platform_id)
    with context.write() as transaction:
        transaction.connection.execute(change.values(registration=registration.model_dump()))
        platform = read_platform(transaction.connection, platform_id)
        _record(transaction, actor, "platform.changed", platform)
    return platform


def list_platforms(context: Context, actor: Actor, paging: Paging) -> Page[Platform]:
    actor.require_admin()
    with context.read() as connection:
        page = read_page(connection, select(platforms), platforms.c.id, paging, _platform)
    return Page(items=[one for one in page.items if one.serves_any(actor.banks)], next=page.next)


def get_platform(context: Context, actor: Actor, platform_id: str) -> Platform:
    actor.require_admin()
    with context.read() as connection:
        platform = read_platform(connection, platform_id)
    if not platform.serves_any(actor.banks):
        raise _no_such_platform(platform_id)
    return platform


def delete_platform(context: Context, actor: Actor, platform_id: str) -> None:
    actor.require_full_admin()
    with context.write() as transaction:
        platform = read_platform(transaction.connection, platform_id)
        cancel_deliveries_to(transaction, platform_id)
        transaction.connection.execute(delete(platforms).filter_by(id=platform_id))
        _record(transaction, actor, "platform.deleted", platform)


def read_platform(connection: Connection, platform_id: str) -> Platform:
    row = connection.execute(select(platforms).filter_by(id=platform_id)).mappings().first()
    if row is None:
        raise _no_such_platform(platform_id)
    return _platform(row)


def platform_for(connection: Connection, platform_id: str, bank: str | None) -> Platform:
    """The platform, if this bank's grades may be sent to it."""
    platform = read_platform(connection, platform_id)
    if not platform.serves_any({bank}):
        detail = f"Platform {platform_id!r} is not registered for bank {bank!r}."
        raise Forbidden("platform_forbidden", detail)
    return platform


def get_key_set(context: Context) -> KeySet:
    """The public keys, which anyone may read. Empty until a platform or a key is added."""
    with context.read() as connection:
        return _public_keys(connection)


def replace_key(context: Context, actor: Actor) -> KeySet:
    """Sign with a new key from now on, and withdraw the old one."""
    actor.require_full_admin()
    with context.write() as transaction:
        transaction.connection.execute(delete(signing_keys))
        record(transaction, actor, "lti_key.replaced", None, key=_add_key(transaction))
        return _public_keys(transaction.connection)


def signing_key(connection: Connection) -> SigningKey:
    newest = select(signing_keys).order_by(signing_keys.c.id.desc()).limit(1)
    row = connection.execute(newest).one()
    return SigningKey(row.id, row.private)


def _add_key(transaction: Transaction) -> str:
    key_id, (private, public) = new_id("rsa"), generate_pair()
    row = {"id": key_id, "private": private, "public": public}
    transaction.connection.execute(insert(signing_keys), row)
    return key_id


def _public_keys(connection: Connection) -> KeySet:
    rows = connection.execute(select(signing_keys.c.id, signing_keys.c.public))
    return KeySet(keys=[PublicKey(kid=row.id, **row.public) for row in rows])


def _no_such_platform(platform_id: str) -> NotFound:
    return NotFound("platform_not_found", f"There is no platform {quoted([platform_id])}.")


def _platform(row: RowMapping) -> Platform:
    return Platform(id=row["id"], created_at=row["created_at"], **row["registration"])


def _record(transaction: Transaction, actor: Actor, action: str, platform: Platform) -> None:
    details = platform.model_dump(exclude={"id", "created_at"})
    record(transaction, actor, action, None, platform=platform.id, **details)
