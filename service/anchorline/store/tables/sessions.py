"""Who is signed in to the console."""

from sqlalchemy import Column, Table, Text

from anchorline.store.columns import Moment, metadata

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("key_digest", Text, nullable=False),
    Column("expires_at", Moment, nullable=False),
)
