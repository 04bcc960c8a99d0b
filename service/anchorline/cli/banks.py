"""Commands on banks: in the service, and as files."""

from pathlib import Path

import click

from anchorline.cli import files
from anchorline.cli.connection import connect, service_options
from anchorline.cli.model_options import BANK_TABLES, DRAFT, ModelCommand
from anchorline.cli.terminal import json_option, listing, say, show, table
lazy from anchorline.bank.document import Bank
lazy from anchorline.files.banks.options import BankOptions
lazy from anchorline.files.banks.writing import bank_tables, write_workbook
lazy from anchorline.files.lms.drafts import DraftOptions, draft_bank
lazy from anchorline.files.output import to_csv

table_option = click.option(
    "--table",
    "tables",
    type=(click.Choice(files.TABLES[1:]), files.INPUT),
    multiple=True,
    metavar="NAME FILE",
    help=f"A further table in a file of its own: {', '.join(files.TABLES[1:])}.",
)
Tables = tuple[tuple[str, Path], ...]


@click.group()
def banks() -> None:
    """Create, inspect, convert and roll back item banks."""


@banks.command("list")
@service_options
def list_banks() -> None:
    """The banks in the service."""
    listing(
        connect().banks(),
        ["id", "title", "item_count", "active_version", "latest_version"],
        "There is no bank yet. Make one with 'anchorline banks create'.",
    )


@banks.command("show")
@click.argument("bank")
@click.option("--version", type=click.IntRange(1), help="By default, the active one.")
@click.option("--items", is_flag=True, help="List the items too.")
@service_options
def show_bank(bank: str, version: int | None, items: bool) -> None:
    """A bank's scales. With --json, its whole document."""
    found = connect().bank(bank, version)

    def for_people() -> None:
        say(f"Bank {found.id}, version {found.version}: {len(found.booklets)} booklets.")
        rows = []
        for scale in found.scales:
            known = [item.calibrated for item in found.items if item.scale == scale.id]
            rows.append([scale.id, len(known), sum(known), scale.D, scale.slope, scale.intercept])
        table(["Scale", "Items", "Calibrated", "D", "Slope", "Intercept"], rows)
        if items:
            listing(found.items, ["id", "scale", "model", "use", "a", "b", "c", "thresholds"], "")

    show(found.model_dump(mode="json", exclude_none=True), for_people)


@banks.command(cls=ModelCommand, models={"options": BANK_TABLES})
@click.argument("file", type=files.BANK_INPUT)
@table_option
@service_options
def create(file: Path, tables: Tables, options: BankOptions) -> None:
    """Create a bank from a JSON document, an item table, a workbook or a folder of tables."""
    made = connect().create_bank(files.load_bank(file, dict(tables), options))
    summary = {"id": made.id, "version": made.version}
    show(summary, f"Created bank {made.id}, with {len(made.items):,} items.")


@banks.command(cls=ModelCommand, models={"options": BANK_TABLES})
@click.argument("bank")
@click.argument("file", type=files.BANK_INPUT)
@table_option
@click.option("--no-activate", is_flag=True, help="Store the version, but keep the active one.")
@service_options
def update(bank: str, file: Path, tables: Tables, no_activate: bool, options: BankOptions) -> None:
    """Add a version: a whole JSON document, or tables that change what they mention."""
    client = connect()
    active = client.bank(bank)
    edited = files.load_bank(file, dict(tables), options, active.document())
    made = client.add_version(edited, not no_activate, active.version)
    state = "stored, and not active" if no_activate else "active"
    summary = {"id": made.id, "version": made.version, "active": not no_activate}
    show(summary, f"Version {made.version} of bank {made.id} is {state}.")


@banks.command()
@click.argument("bank")
@service_options
def versions(bank: str) -> None:
    """A bank's versions, newest first."""
    columns = ["version", "active", "item_count", "calibration", "created_by", "created_at"]
    listing(connect().versions(bank), columns, "")


@banks.command()
@click.argument("bank")
@click.argument("version", type=click.IntRange(1))
@service_options
def activate(bank: str, version: int) -> None:
    """Roll back, or forward, to a version."""
    connect().activate(bank, version)
    show({"id": bank, "version": version}, f"Version {version} of bank {bank} is active.")


@banks.command()
@click.argument("bank")
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--version", type=click.IntRange(1), help="By default, the active one.")
@service_options
def export(bank: str, out: Path, version: int | None) -> None:
    """Save a bank. OUT is a .json or .xlsx file, or a folder for CSV tables."""
    _write(connect().bank(bank, version).document(), out)


@banks.command(cls=ModelCommand, models={"options": BANK_TABLES})
@click.argument("file", type=files.BANK_INPUT)
@click.argument("out", type=click.Path(path_type=Path))
@table_option
@json_option
def convert(file: Path, out: Path, tables: Tables, options: BankOptions) -> None:
    """Turn tables into a bank file, or back, with no server. OUT is as for 'export'."""
    inputs = [*files.table_files(file).values(), *dict(tables).values()]
    files.spare_inputs(inputs, [out, *(out / f"{name}.csv" for name in files.TABLES)])
    _write(files.load_bank(file, dict(tables), options), out)


@banks.command(cls=ModelCommand, models={"options": DRAFT})
@click.argument("quiz_export", type=files.INPUT)
@click.argument("out", type=click.Path(path_type=Path))
@json_option
def draft(quiz_export: Path, out: Path, options: DraftOptions) -> None:
    """Draft a bank file from a Moodle, Canvas or QTI export. OUT is as for 'export'."""
    files.spare_inputs([quiz_export], [out])
    drafted = draft_bank(files.read_input(quiz_export), options)
    files.warn_all(drafted.warnings)
    _write(drafted.bank, out)


def _write(bank: Bank, out: Path) -> None:
    match out.suffix.lower():
        case ".json":
            files.write_output(out, files.bank_json(bank))
        case ".xlsx":
            files.write_output(out, write_workbook(bank))
        case "":
            out.mkdir(parents=True, exist_ok=True)
            tables = {out / f"{name}.csv": frame for name, frame in bank_tables(bank).items()}
            files.retire(
                out / f"{name}.csv" for name in files.TABLES if out / f"{name}.csv" not in tables
            )
            for path, frame in tables.items():
                path.write_bytes(to_csv(frame))
            show({"files": list(tables)}, f"Wrote {', '.join(p.name for p in tables)} in {out}.")
        case _:
            raise click.UsageError("OUT must end in .json or .xlsx, or be a folder for CSV tables.")
