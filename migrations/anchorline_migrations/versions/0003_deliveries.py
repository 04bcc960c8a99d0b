"""Create LTI platforms, webhooks and their deliveries."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def belongs_to(table: str, column: str, owner: str) -> sa.Column[str]:
    key = sa.ForeignKey(owner, name=f"fk_{table}_{column}", ondelete="CASCADE")
    return sa.Column(column, sa.Text, key, nullable=False)


def upgrade() -> None:
    create_targets()
    create_deliveries()


def create_targets() -> None:
    op.create_table(
        "signing_keys",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("private", sa.Text, nullable=False),
        sa.Column("public", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_signing_keys"),
    )
    op.create_table(
        "platforms",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("registration", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_platforms"),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("subscription", sa.JSON, nullable=False),
        sa.Column("secret", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_webhooks"),
    )


def create_deliveries() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text, sa.ForeignKey("jobs.id", name="fk_deliveries_id"), nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deliveries"),
    )
    op.create_index("ix_deliveries_target", "deliveries", ["target"])
    op.create_table(
        "passbacks",
        belongs_to("passbacks", "id", "deliveries.id"),
        belongs_to("passbacks", "dataset", "datasets.id"),
        sa.Column("resource", sa.Text, nullable=False),
        sa.Column("timestamp", sa.DateTime(timezone=True), nullable=False),
        sa.Column("column_url", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_passbacks"),
    )
    op.create_index("ix_passbacks_dataset", "passbacks", ["dataset"])
    op.create_index("ix_passbacks_resource", "passbacks", ["resource"])
    op.create_table(
        "grades",
        belongs_to("grades", "passback", "passbacks.id"),
        sa.Column("row", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("person", sa.Text, nullable=False),
        sa.Column("identity", sa.Text),
        sa.Column("grade", sa.Double),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("detail", sa.Text),
        sa.Column("user_id", sa.Text),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("passback", "row", name="pk_grades"),
    )
