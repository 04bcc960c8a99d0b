"""Console sessions. A browser holds a token that expires, and never the key itself."""

import secrets
from datetime import timedelta

from sqlalchemy import delete, insert, select

from anchorline.errors import Unauthorized
from anchorline.operations.access import Actor, digest_of
from anchorline.operations.context import Context
from anchorline.operations.keys import authenticate
from anchorline.store.columns import now
from anchorline.store.tables.sessions import sessions

LIFETIME = timedelta(hours=12)


def open_session(context: Context, key: str) -> str:
    """A new token for the holder of an admin key."""
    key_digest, token = digest_of(key), secrets.token_urlsafe(32)
    authenticate(context, key_digest).require_admin()
    row = {"digest": digest_of(token), "key_digest": key_digest, "expires_at": now() + LIFETIME}
    with context.write() as transaction:
        transaction.connection.execute(delete(sessions).where(sessions.c.expires_at < now()))
        transaction.connection.execute(insert(sessions), row)
    return token


def session_actor(context: Context, token: str) -> Actor:
    """The key behind a token, as long as that key is not revoked."""
    query = select(sessions.c.key_digest).filter_by(digest=digest_of(token))
    with context.read() as connection:
        key_digest = connection.scalar(query.where(sessions.c.expires_at > now()))
    if key_digest is None:
        raise Unauthorized("signed_out", "Sign in first.")
    return authenticate(context, key_digest)


def close_session(context: Context, token: str) -> None:
    with context.write() as transaction:
        transaction.connection.execute(delete(sessions).filter_by(digest=digest_of(token)))
