"""`anchorline score`, by a bank in the service or in a file."""

import json
import sys
from pathlib import Path

import click
lazy import polars as pl

from anchorline.cli import files
from anchorline.cli.connection import connect, refuse_service_options, service_options
from anchorline.cli.failure import INVALID
from anchorline.cli.model_options import READING, SCORING, ModelCommand
from anchorline.cli.summaries import print_scores
from anchorline.cli.terminal import say, wants_json, warn
lazy from anchorline.files.options import ReadOptions
lazy from anchorline.files.output import to_csv, to_xlsx, unguard
lazy from anchorline.scoring.requests import ScoringOptions
lazy from anchorline.scoring.scorer import Scorer
lazy from anchorline.scoring.sheet import ScoreSheet

_SHOWN = 20
_TEXT_COLUMNS = r"^(person|error|error_detail|.*_(level|status))$"


@click.command(cls=ModelCommand, models={"scoring": SCORING, "reading": READING})
@click.argument("bank")
@click.argument("responses", type=files.INPUT)
@click.option("-o", "--out", type=files.OUTPUT, help="A .csv, .xlsx or .json file for the scores.")
@service_options
def score(
    bank: str, responses: Path, out: Path | None, scoring: ScoringOptions, reading: ReadOptions
) -> None:
    """Score a file of responses.

    BANK is a file, which needs no server, or the id of a bank in the service. Without --out, a
    terminal shows the first persons, and a pipe gets all of them as CSV.
    """
    kind = out.suffix.lower() if out else ".json" if wants_json() else ".csv"
    if kind not in (".csv", ".xlsx", ".json"):
        raise click.UsageError("--out must end in .csv, .xlsx or .json.")
    files.spare_inputs([Path(bank), responses], [out] if out else [])
    as_json = kind == ".json"
    if files.names_file(bank):
        refuse_service_options()
        sheet = score_offline(Path(bank), responses, reading, scoring)
        data = sheet.to_json() if as_json else to_csv(sheet.to_frame())
    else:
        file = files.read_input(responses)
        data = connect().score_file(
            bank, file, reading, scoring, as_json, lambda warning: files.warn_all([warning])
        )
    if out:
        files.write_output(out, _workbook(data) if kind == ".xlsx" else data)
    elif not sys.stdout.isatty():
        click.echo(data, nl=as_json)
    elif as_json:
        click.echo(json.dumps(json.loads(data), indent=2))
    else:
        _show_first(sheet_of(data))
    _end_on_faults(data, as_json)


def score_offline(
    bank_file: Path, responses: Path, reading: ReadOptions, scoring: ScoringOptions
) -> ScoreSheet:
    if scoring.version:
        raise click.UsageError("--version goes with a bank in the service; a file is one version.")
    bank = files.load_bank(bank_file)
    upload = files.load_upload(responses, bank, reading, "scoring")
    return Scorer(bank, 1).score_file(upload.responses, scoring, upload.summary.warnings)


def sheet_of(csv: bytes, *columns: str) -> pl.DataFrame:
    """A score sheet from its CSV, with ids as they were typed and figures as numbers."""
    sheet = pl.read_csv(csv, infer_schema=False, columns=list(columns) or None)
    return sheet.with_columns(
        unguard(pl.col(_TEXT_COLUMNS)), pl.exclude(_TEXT_COLUMNS).cast(pl.Float64)
    )


def _workbook(csv: bytes) -> bytes:
    return to_xlsx({"scores": sheet_of(csv)})


def _show_first(sheet: pl.DataFrame) -> None:
    print_scores(sheet, _SHOWN)
    if len(sheet) > _SHOWN:
        say(f"These are the first {_SHOWN} of {len(sheet):,} persons. For all, add --out FILE.")


def _end_on_faults(data: bytes, as_json: bool) -> None:
    if as_json:
        persons = json.loads(data)["persons"]
        faults = [(p["id"], p["error"]["detail"]) for p in persons if "error" in p]
    else:
        faults = sheet_of(data, "person", "error_detail").drop_nulls("error_detail").rows()
    for person, detail in faults[:_SHOWN]:
        warn(f"Error: person {person}: {detail}")
    if faults:
        warn(f"Persons who could not be scored: {len(faults):,}. The others were.")
        raise click.exceptions.Exit(INVALID)
