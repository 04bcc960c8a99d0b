"""Commands on API keys and the audit log."""

from itertools import islice

import click

from anchorline.cli.connection import connect, service_options
from anchorline.cli.terminal import listing, show, warn
lazy from anchorline.operations.access import Role


@click.group()
def keys() -> None:
    """Make, list and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["score", "admin"]), default="score", show_default=True)
@click.option("--bank", "banks", multiple=True, help="Limit it to this bank. May be repeated.")
@service_options
def create(name: str, role: Role, banks: tuple[str, ...]) -> None:
    """Make a key for NAME, and print its secret, which cannot be shown again."""
    made = connect().create_key(name, role, banks or None)
    warn(f"Made the {made.role} key {made.id}. Keep this secret: it is not shown again.")
    show(made, made.key)


@keys.command("list")
@service_options
def list_keys() -> None:
    """Every key, without its secret."""
    columns = ["id", "name", "role", "banks", "created_at", "revoked_at"]
    listing(connect().keys(), columns, "There are no keys.")


@keys.command()
@click.argument("key_id")
@service_options
def revoke(key_id: str) -> None:
    """Refuse a key from now on."""
    connect().revoke_key(key_id)
    show({"id": key_id, "revoked": True}, f"Revoked key {key_id}.")


@click.command()
@click.argument("bank", required=False)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@service_options
def audit(bank: str | None, limit: int) -> None:
    """Who changed, published or overruled what, newest first."""
    entries = list(islice(connect().audit(bank), limit))
    listing(entries, ["at", "key_name", "action", "bank", "details"], "The log is empty.")
