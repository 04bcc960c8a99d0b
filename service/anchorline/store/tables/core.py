"""Banks, datasets, jobs, keys and the audit log."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from anchorline.store.columns import Moment, metadata

banks = Table(
    "banks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("active_version", Integer, nullable=False),
    Column("latest_version", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
)

bank_versions = Table(
    "bank_versions",
    metadata,
    Column("bank", Text, ForeignKey("banks.id"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("document", LargeBinary, nullable=False),
    Column("title", Text),
    Column("item_count", Integer, nullable=False),
    Column("calibration", Text),
    Column("created_by", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("bank", Text, ForeignKey("banks.id"), nullable=False, index=True),
    Column("bank_version", Integer, nullable=False),
    Column("name", Text),
    Column("summary", JSON, nullable=False),
    Column("created_by", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
)

# Responses and results, in parts, so that their size is not bound by that of a row.
blobs = Table(
    "blobs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("bank", Text, ForeignKey("banks.id"), index=True),
    Column("payload", JSON, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("error", JSON(none_as_null=True)),
    # Raised by each claim. A worker may write only while the number is still its own.
    Column("attempt", Integer, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("run_after", Moment, nullable=False),
    Column("lease_until", Moment),
    Column("dispatched_at", Moment),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("finished_at", Moment),
    Index(None, "status", "run_after"),
)

calibrations = Table(
    "calibrations",
    metadata,
    Column("id", Text, ForeignKey("jobs.id"), primary_key=True),
    Column("bank_version", Integer, nullable=False),
    Column("datasets", JSON, nullable=False),
    Column("options", JSON, nullable=False),
    Column("published_version", Integer),
    Column("created_by", Text, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("banks", JSON(none_as_null=True)),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Moment, nullable=False),
    Column("key_id", Text, nullable=False),
    Column("key_name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("bank", Text, index=True),
    Column("details", JSON, nullable=False),
)

# The answers to requests that carried an Idempotency-Key.
receipts = Table(
    "receipts",
    metadata,
    Column("key_id", Text, primary_key=True),
    Column("idempotency_key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),
    Column("answer", Text, nullable=False),
    Column("created_at", Moment, nullable=False, index=True),
)

# One row, whose token changes with every key and every version. API processes watch it.
revision = Table(
    "revision",
    metadata,
    Column("token", Text, primary_key=True),
)
