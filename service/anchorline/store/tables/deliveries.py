"""Platforms, webhooks, and what is sent to them."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Table, Text

from anchorline.store.columns import Moment, metadata

signing_keys = Table(
    "signing_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("private", Text, nullable=False),
    Column("public", JSON, nullable=False),
)

platforms = Table(
    "platforms",
    metadata,
    Column("id", Text, primary_key=True),
    Column("registration", JSON, nullable=False),
    Column("created_at", Moment, nullable=False),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("subscription", JSON, nullable=False),
    Column("secret", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, ForeignKey("jobs.id"), primary_key=True),
    # A platform or a webhook. The record outlives it.
    Column("target", Text, nullable=False, index=True),
    # Tries in a row that got nowhere.
    Column("failures", Integer, nullable=False),
)

passbacks = Table(
    "passbacks",
    metadata,
    Column("id", Text, ForeignKey("deliveries.id", ondelete="CASCADE"), primary_key=True),
    Column(
        "dataset", Text, ForeignKey("datasets.id", ondelete="CASCADE"), index=True, nullable=False
    ),
    # Names the gradebook column, and is its resourceId on the platform.
    Column("resource", Text, nullable=False, index=True),
    Column("timestamp", Moment, nullable=False),
    Column("column_url", Text),
)

grades = Table(
    "grades",
    metadata,
    Column("passback", Text, ForeignKey("passbacks.id", ondelete="CASCADE"), primary_key=True),
    Column("row", Integer, primary_key=True, autoincrement=False),
    Column("person", Text, nullable=False),
    Column("identity", Text),
    Column("grade", Double),
    Column("outcome", Text, nullable=False),
    Column("detail", Text),
    Column("user_id", Text),
    Column("tries", Integer, nullable=False),
    Column("settled_at", Moment),
)
