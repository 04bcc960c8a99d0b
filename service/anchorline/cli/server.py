"""The commands that run and maintain the service."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
lazy from pydantic import ValidationError

from anchorline.errors import Unavailable
lazy from anchorline.api.server import WORKER_COMMAND, run_service
lazy from anchorline.settings import Settings
lazy from anchorline.store import backup as backups
lazy from anchorline.store.database import Database
lazy from anchorline.store.migrate import migrate as migrate_database

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Holds the SQLite database and the first admin key.  [default: ./anchorline-data]",
)


def _settings(data_dir: Path | None) -> Settings:
    if data_dir:
        os.environ["ANCHORLINE_DATA_DIR"] = str(data_dir)  # Child processes read it too.
    try:
        return Settings()
    except ValidationError as error:
        faults = [f"ANCHORLINE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()]
        raise click.ClickException("\n".join(faults)) from None


@contextmanager
def _database(data_dir: Path | None) -> Iterator[Database]:
    """The configured database. What goes wrong with it, or with a file, is told in a line."""
    try:
        with closing(Database(_settings(data_dir).database)) as database:
            yield database
    except Unavailable as error:
        cause = getattr(error.__cause__, "orig", "")
        raise click.ClickException(f"{error.detail}\n{cause}".strip()) from None
    except OSError as error:
        raise click.ClickException(str(error)) from None


def _migrate(data_dir: Path | None) -> None:
    with _database(data_dir) as database:
        migrate_database(database)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: any free."
)
@data_dir_option
@click.option(
    "--workers", type=click.IntRange(1), default=1, show_default=True, help="API processes."
)
def serve(host: str, port: int, data_dir: Path | None, workers: int) -> None:
    """Serve the API and the console. Without a broker, run jobs too."""
    _migrate(data_dir)
    try:
        run_service(_settings(data_dir), host, port, workers)
    except OSError as error:
        raise click.ClickException(f"Cannot serve on {host}:{port}: {error}") from None


@click.command()
@data_dir_option
def worker(data_dir: Path | None) -> None:
    """Run jobs: from Celery if ANCHORLINE_BROKER_URL is set, otherwise from the database."""
    _migrate(data_dir)
    os.execv(WORKER_COMMAND[0], WORKER_COMMAND)


@click.command()
@data_dir_option
def migrate(data_dir: Path | None) -> None:
    """Create the database's tables, or bring them up to this release."""
    _migrate(data_dir)
    click.echo("The database is up to date.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
def backup(file: Path, data_dir: Path | None) -> None:
    """Copy the whole database to FILE. The service may keep running."""
    with _database(data_dir) as database:
        backups.back_up(database, file)
    click.echo(f"Backed up to {file}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
def restore(file: Path, data_dir: Path | None) -> None:
    """Load the backup FILE into a database that holds no bank."""
    with _database(data_dir) as database:
        backups.restore(database, file)
    click.echo(f"Restored from {file}.")


COMMANDS = [serve, worker, migrate, backup, restore]
