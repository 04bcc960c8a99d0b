"""Commands on the service's calibrations: following, reporting and publishing."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import click

from anchorline.cli.connection import connect, service_options
from anchorline.cli.failure import REFUSED
from anchorline.cli.files import OUTPUT, require_suffix, write_output
from anchorline.cli.summaries import how_to_overrule, print_findings, print_impact, print_result
from anchorline.cli.terminal import listing, progress_bar, say, show, table, warn
from anchorline.errors import NotFound
lazy from anchorline.calibration.result import CalibrationResult
lazy from anchorline.client import Client
lazy from anchorline.operations.publishing import Preview
lazy from anchorline.operations.publishing_impact import impact_query
lazy from anchorline.operations.score_studies import DatasetImpact

accept_option = click.option(
    "--accept",
    multiple=True,
    metavar="CODE,...",
    callback=lambda ctx, param, given: [code for part in given for code in part.split(",")],
    help="Overrule the findings with these codes.",
)


def _resolve(client: Client, name: str) -> str:
    """A calibration's id, from that or from `BANK:latest`."""
    bank, colon, which = name.partition(":")
    if not colon or which != "latest":
        return name
    if latest := next(client.calibrations(bank), None):
        return latest.id
    raise NotFound("calibration_not_found", f"Bank {bank!r} has no calibration yet.")


def _wait(client: Client, calibration: str) -> CalibrationResult:
    try:
        with progress_bar("Calibrating") as progress:
            return client.wait(calibration, progress)
    except KeyboardInterrupt:
        warn(f"The job goes on. To stop it: anchorline calibrations cancel {calibration}")
        raise


def _finished(client: Client, name: str) -> str:
    """The calibration's id, once its job has succeeded."""
    calibration = _resolve(client, name)
    _wait(client, calibration)
    return calibration


def follow(client: Client, calibration: str) -> None:
    result = _wait(client, calibration)

    def for_people() -> None:
        print_result(result)
        say(f"Calibration {calibration} succeeded. It changes no score until it is published.")

    show({"id": calibration, "result": result}, for_people)


@click.group()
def calibrations() -> None:
    """List, follow and cancel calibrations. BANK:latest stands for a bank's newest."""


@calibrations.command("list")
@click.argument("bank", required=False)
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@service_options
def list_calibrations(bank: str | None, limit: int) -> None:
    """The newest calibrations, of one bank or of all."""
    listing(
        list(islice(connect().calibrations(bank), limit)),
        ["id", "bank", "status", "created_at", "published_version"],
        "There is no calibration yet. Start one with 'anchorline calibrate'.",
    )


@calibrations.command("show")
@click.argument("calibration")
@service_options
def show_calibration(calibration: str) -> None:
    """The result, after waiting for the job if need be."""
    client = connect()
    follow(client, _resolve(client, calibration))


@calibrations.command()
@click.argument("calibration")
@service_options
def cancel(calibration: str) -> None:
    """Stop a job that is queued or running."""
    client = connect()
    job = client.cancel(_resolve(client, calibration))
    show(job, f"Calibration {job.id} is {job.status}.")


@click.command()
@click.argument("calibration")
@click.option(
    "--table",
    "part",
    type=click.Choice(["items", "abilities", "draws"]),
    help="Write this table as CSV, and not the report.",
)
@click.option("-o", "--out", type=OUTPUT, help="[default: report.html, or TABLE.csv]")
@service_options
def report(calibration: str, part: Any, out: Path | None) -> None:
    """Save a calibration's report. CALIBRATION is an id, or BANK:latest."""
    out = out or Path(f"{part}.csv" if part else "report.html")
    require_suffix(out, ".csv" if part else ".html")
    client = connect()
    named: Any = {None: "report", "items": "items.csv"}.get(part, part)
    write_output(out, client.download(_finished(client, calibration), named))


@click.command()
@click.argument("calibration")
@accept_option
@click.option("--no-activate", is_flag=True, help="Store the version, but keep the active one.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@service_options
def publish(calibration: str, accept: list[str], no_activate: bool, dry_run: bool) -> None:
    """Make a calibration the bank's next version. CALIBRATION is an id, or BANK:latest."""
    client = connect()
    calibration = _finished(client, calibration)
    if dry_run:
        preview, impacts = (
            client.preview(calibration, accept),
            _impacts(client, calibration, accept),
        )
        outcome = dict(preview) | {"impacts": [impact for _, impact in impacts]}
        show(outcome, lambda: _print_preview(preview, impacts))
        raise click.exceptions.Exit(0 if preview.publishable else REFUSED)
    published = client.publish(calibration, accept, not no_activate)

    def for_people() -> None:
        print_findings("Overruled", published.overruled)
        print_findings("Left out", published.withheld)
        state = "active" if published.active else "stored, and not active"
        say(f"Version {published.version} of bank {published.bank} is {state}.")

    show(published, for_people)


def _impacts(
    client: Client, calibration: str, accept: list[str]
) -> list[tuple[str, DatasetImpact]]:
    job, impacts = client.calibration(calibration), []
    for dataset_id in job.datasets:
        with suppress(NotFound):  # The dataset has been deleted.
            dataset = client.dataset(dataset_id)
            impact = client.impact(dataset_id, impact_query(job, dataset, accept))
            impacts.append((dataset.name or dataset_id, impact))
    return impacts


def _print_preview(preview: Preview, impacts: list[tuple[str, DatasetImpact]]) -> None:
    if changed := [change for change in preview.changes if change.before]:
        table(
            ["Item", "Scale", "Now", "New"], ([c.item, c.scale, c.before, c.after] for c in changed)
        )
    say(f"Items that get their first parameters: {len(preview.changes) - len(changed):,}.")
    for scale, prior in preview.priors.items():
        say(f"Scale {scale} takes a prior with mean {prior.mean:.3f} and SD {prior.sd:.3f}.")
    for name, impact in impacts:
        print_impact(name, impact)
    print_findings("Left out", preview.withheld)
    print_findings("Blocks publishing", preview.obstacles)
    if preview.obstacles:
        say(how_to_overrule(preview.obstacles))
