"""Create banks, datasets, jobs, keys and the audit log."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

MOMENT = sa.DateTime(timezone=True)


def required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def create(table: str, key: list[str], *columns: Any) -> sa.Table:
    return op.create_table(table, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"))


def refers(table: str, column: str, target: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [target], name=f"fk_{table}_{column}")


def index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{columns[0]}", table, list(columns))


def upgrade() -> None:
    create_banks()
    create_jobs()
    create_access()


def create_banks() -> None:
    create(
        "banks",
        ["id"],
        required("id", sa.Text),
        required("active_version", sa.Integer),
        required("latest_version", sa.Integer),
        required("created_at", MOMENT),
    )
    create(
        "bank_versions",
        ["bank", "version"],
        required("bank", sa.Text),
        required("version", sa.Integer),
        required("document", sa.LargeBinary),
        sa.Column("title", sa.Text),
        required("item_count", sa.Integer),
        sa.Column("calibration", sa.Text),
        required("created_by", sa.Text),
        required("created_at", MOMENT),
        refers("bank_versions", "bank", "banks.id"),
    )
    create(
        "datasets",
        ["id"],
        required("id", sa.Text),
        required("bank", sa.Text),
        required("bank_version", sa.Integer),
        sa.Column("name", sa.Text),
        required("summary", sa.JSON),
        required("created_by", sa.Text),
        required("created_at", MOMENT),
        refers("datasets", "bank", "banks.id"),
    )
    index("datasets", "bank")
    create(
        "blobs",
        ["owner", "name", "part"],
        required("owner", sa.Text),
        required("name", sa.Text),
        required("part", sa.Integer),
        required("data", sa.LargeBinary),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Responses arrive compressed; trying again only takes time.
        op.execute("ALTER TABLE blobs ALTER COLUMN data SET STORAGE EXTERNAL")


def create_jobs() -> None:
    create(
        "jobs",
        ["id"],
        required("id", sa.Text),
        required("kind", sa.Text),
        sa.Column("bank", sa.Text),
        required("payload", sa.JSON),
        required("status", sa.Text),
        required("progress", sa.Double),
        sa.Column("error", sa.JSON),
        required("attempt", sa.Integer),
        required("crashes", sa.Integer),
        required("run_after", MOMENT),
        sa.Column("lease_until", MOMENT),
        sa.Column("dispatched_at", MOMENT),
        required("created_at", MOMENT),
        sa.Column("started_at", MOMENT),
        sa.Column("finished_at", MOMENT),
        refers("jobs", "bank", "banks.id"),
    )
    index("jobs", "bank")
    index("jobs", "status", "run_after")
    create(
        "calibrations",
        ["id"],
        required("id", sa.Text),
        required("bank_version", sa.Integer),
        required("datasets", sa.JSON),
        required("options", sa.JSON),
        sa.Column("published_version", sa.Integer),
        required("created_by", sa.Text),
        refers("calibrations", "id", "jobs.id"),
    )


def create_access() -> None:
    create(
        "api_keys",
        ["id"],
        required("id", sa.Text),
        required("name", sa.Text),
        required("role", sa.Text),
        sa.Column("banks", sa.JSON),
        required("digest", sa.Text),
        required("created_at", MOMENT),
        sa.Column("revoked_at", MOMENT),
        sa.UniqueConstraint("digest", name="uq_api_keys_digest"),
    )
    create(
        "audit_log",
        ["id"],
        required("id", sa.Integer),
        required("at", MOMENT),
        required("key_id", sa.Text),
        required("key_name", sa.Text),
        required("action", sa.Text),
        sa.Column("bank", sa.Text),
        required("details", sa.JSON),
    )
    index("audit_log", "bank")
    create(
        "receipts",
        ["key_id", "idempotency_key"],
        required("key_id", sa.Text),
        required("idempotency_key", sa.Text),
        required("fingerprint", sa.Text),
        required("subject", sa.Text),
        required("answer", sa.Text),
        required("created_at", MOMENT),
    )
    index("receipts", "subject")
    index("receipts", "created_at")
    op.bulk_insert(create("revision", ["token"], required("token", sa.Text)), [{"token": "new"}])
