"""Commands on the service's datasets."""

from pathlib import Path

import click

from anchorline.cli import files
from anchorline.cli.connection import connect, service_options
from anchorline.cli.model_options import GRADEBOOK, READING, SCORING, ModelCommand
from anchorline.cli.terminal import listing, say, show, table
from anchorline.errors import quoted
lazy from anchorline.files.lms.gradebook import GradebookOptions
lazy from anchorline.files.options import ReadOptions
lazy from anchorline.files.responses import UploadSummary
lazy from anchorline.scoring.requests import ScoringOptions


def _show_summary(summary: UploadSummary, dataset: str) -> None:
    def for_people() -> None:
        counts = [summary.answered, summary.omitted, summary.not_reached]
        table(
            ["Dataset", "Persons", "Items", "Booklets", "Answered", "Omitted", "Not reached"],
            [[dataset, summary.persons, summary.items, len(summary.booklets), *counts]],
        )
        if summary.columns:
            say(f"Other columns, kept for --group and --weight: {quoted(summary.columns)}.")
        files.warn_all(summary.warnings)

    show(summary, for_people)


@click.command(cls=ModelCommand, models={"reading": READING})
@click.argument("bank")
@click.argument("file", type=files.INPUT)
@click.option("--name", help="What lists call the dataset.  [default: the file's name]")
@click.option("--dry-run", is_flag=True, help="Say what was understood, but store nothing.")
@service_options
def upload(bank: str, file: Path, name: str | None, dry_run: bool, reading: ReadOptions) -> None:
    """Store a file of responses as a dataset of a bank."""
    client, data = connect(), files.read_input(file)
    if dry_run:
        _show_summary(client.check_file(bank, data, reading), "(not stored)")
    else:
        dataset = client.upload(bank, data, reading, name or files.dataset_name(file))
        _show_summary(dataset, dataset.id)


@click.group()
def datasets() -> None:
    """List, inspect, download and delete datasets."""


@datasets.command("list")
@click.argument("bank")
@service_options
def list_datasets(bank: str) -> None:
    """The datasets of a bank."""
    listing(
        connect().datasets(bank),
        ["id", "name", "persons", "items", "created_at"],
        "The bank has no dataset yet. Add one with 'anchorline upload'.",
    )


@datasets.command("show")
@click.argument("dataset")
@service_options
def show_dataset(dataset: str) -> None:
    """What was understood of the file."""
    _show_summary(connect().dataset(dataset), dataset)


@datasets.command()
@click.argument("dataset")
@click.option("-o", "--out", type=files.OUTPUT, required=True)
@service_options
def download(dataset: str, out: Path) -> None:
    """Save the responses as CSV."""
    files.require_suffix(out, ".csv")
    files.write_output(out, connect().dataset_csv(dataset))


@datasets.command()
@click.argument("dataset")
@click.confirmation_option(prompt="Delete the responses and the person-level results for good?")
@service_options
def delete(dataset: str) -> None:
    """Delete the responses and person-level results. Published versions keep working."""
    connect().delete_dataset(dataset)
    show({"id": dataset, "deleted": True}, f"Deleted dataset {dataset}.")


@click.command(cls=ModelCommand, models={"options": GRADEBOOK, "scoring": SCORING})
@click.argument("dataset")
@click.option("-o", "--out", type=files.OUTPUT, default="gradebook.csv", show_default=True)
@service_options
def gradebook(dataset: str, out: Path, options: GradebookOptions, scoring: ScoringOptions) -> None:
    """Save a dataset's scores as a file that Moodle or Canvas imports."""
    files.require_suffix(out, ".csv")
    grades = connect().gradebook(dataset, options, scoring)
    files.write_output(out, grades.csv)
    if grades.left_out:
        files.warn_all([f"Persons who have no grade, and so no row: {grades.left_out:,}."])
