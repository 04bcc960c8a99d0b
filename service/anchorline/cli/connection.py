"""How commands find the service."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from anchorline.cli.terminal import json_option
lazy from anchorline.client import Client


def _remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
    ctx.meta[f"anchorline.{param.name}"] = value


def service_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Adds --url, --data-dir and --json, without passing them to the command."""
    url = click.option(
        "--url",
        expose_value=False,
        callback=_remember,
        help="The service, with its key in ANCHORLINE_KEY.  [default: ANCHORLINE_URL]",
    )
    data_dir = click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        expose_value=False,
        callback=_remember,
        help="That of the embedded service to use.  [default: ./anchorline-data]",
    )
    return url(data_dir(json_option(command)))


def refuse_service_options() -> None:
    """For work on a bank file, where naming a service would have no effect."""
    meta = click.get_current_context().meta
    if meta.get("anchorline.url") or meta.get("anchorline.data_dir"):
        raise click.UsageError("--url and --data-dir go with a bank's id, and BANK is a file.")


def connect() -> Client:
    """A client that is closed when the command ends."""
    ctx = click.get_current_context()
    client = Client.connect(ctx.meta.get("anchorline.url"), ctx.meta.get("anchorline.data_dir"))
    return ctx.with_resource(client)
