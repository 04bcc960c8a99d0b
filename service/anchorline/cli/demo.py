"""`anchorline demo`: the product's main job, over HTTP, on a simulated study."""

from contextlib import nullcontext
from pathlib import Path

import click
lazy import numpy as np
lazy import polars as pl

from anchorline.cli.score import sheet_of
from anchorline.cli.server import data_dir_option
from anchorline.cli.summaries import print_result, print_scores
from anchorline.cli.terminal import progress_bar, say, table
from anchorline.errors import Conflict, NotFound
lazy from anchorline.bank.document import Bank
lazy from anchorline.client import Client
lazy from anchorline.client.embedded import default_data_dir, find_service, serving
lazy from anchorline.simulation.sitting import SimulatedStudy
lazy from anchorline.simulation.studies import towes

_SEED = 1


@click.command()
@data_dir_option
def demo(data_dir: Path | None) -> None:
    """Calibrate, publish and score a simulated study, then exit.

    It starts the embedded service on a free port, unless that is running, and leaves the bank
    'towes' in its data directory.
    """
    data_dir, study = data_dir or default_data_dir(), towes(_SEED)
    say("These data are simulated, on the design of the TOWES field study. No real person is here.")
    running = find_service(data_dir)
    with (
        nullcontext(running) if running else serving(data_dir) as service,
        Client(service.url, service.key or "") as client,
    ):
        _run(client, study, data_dir / "demo-report.html")
    say(f"The report is {data_dir / 'demo-report.html'}.")
    say(f"The bank 'towes' stays in {data_dir}: 'anchorline serve' or 'make serve' serves it.")


def _step(text: str) -> None:
    click.echo()
    click.secho(text, bold=True)


def _run(client: Client, study: SimulatedStudy, report: Path) -> None:
    bank, data = study.bank, study.frame.write_csv().encode()
    anchors = sum(item.calibrated for item in bank.items)
    _step(f"1. A bank of {len(bank.items)} items in 15 booklets, with {anchors} IALS anchors")
    _start_afresh(client, bank)
    dataset = client.upload(bank.id, data, name="Simulated field study")
    say(
        f"Uploaded {dataset.persons:,} persons: {dataset.answered:,} answers, "
        f"{dataset.omitted:,} omitted, {dataset.not_reached:,} not reached."
    )

    _step("2. The new items, calibrated on the IALS scales")
    job = client.calibrate(bank.id, dataset.id)
    with progress_bar("Calibrating") as progress:
        result = client.wait(job.id, progress)
    print_result(result)
    report.write_bytes(client.download(job.id, "report"))
    version = client.publish(job.id).version

    _step(f"3. Version {version} is published. How well was the truth recovered?")
    sheet = sheet_of(client.score_file(bank.id, data))
    means = {name: scale.population.mean for name, scale in result.scales.items()}
    _print_recovery(study, client.bank(bank.id), means, sheet)

    _step("4. Scores on the reported scales, 0 to 500")
    print_scores(sheet, 3)
    click.echo()


def _start_afresh(client: Client, bank: Bank) -> None:
    """Create the bank, or put its uncalibrated document over what an earlier demo left."""
    try:
        first = client.bank(bank.id, 1)
    except NotFound:
        client.create_bank(bank)
        return
    if first.title != bank.title:
        detail = "This data directory has a bank 'towes' that is not the demo's. Use --data-dir."
        raise Conflict("bank_exists", detail)
    client.add_version(bank)


def _print_recovery(
    study: SimulatedStudy, published: Bank, means: dict[str, float], sheet: pl.DataFrame
) -> None:
    rows = []
    for scale in published.scales:
        triples = zip(study.bank.items, study.truth.items, published.items, strict=True)
        true, found = np.array(
            [
                [[truth.a, truth.b], [item.a, item.b]]
                for posted, truth, item in triples
                if item.scale == scale.id and item.calibrated and not posted.calibrated
            ]
        ).transpose(1, 0, 2)
        errors = np.sqrt(np.mean((found - true) ** 2, axis=0)).tolist()
        theta, scored = study.theta[scale.id], sheet[f"{scale.id}_theta"].to_numpy()
        reported = scale.slope * np.array([theta.mean(), means[scale.id]]) + scale.intercept
        r = float(np.corrcoef(theta, scored)[0, 1])
        rows.append([scale.id, len(true), *errors, *(f"{mean:.1f}" for mean in reported), r])
    table(["Scale", "Items", "RMSE a", "RMSE b", "True mean", "Found", "r with true θ"], rows)
