"""`anchorline simulate`."""

from pathlib import Path

import click
lazy import polars as pl

from anchorline.cli.files import FOLDER, bank_json
from anchorline.cli.terminal import json_option, show
lazy from anchorline.simulation import studies


@click.command()
@click.argument(
    "design", type=click.Choice(["towes", "national", "dense", "pcm", "two-forms"]), default="towes"
)
@click.option("--out", type=FOLDER, default="study", show_default=True, help="The folder to write.")
@click.option("--persons", type=click.IntRange(1, 2_000_000), help="By default, the design's own.")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True)
@click.option("--force", is_flag=True, help="Write over files of the same names.")
@json_option
def simulate(design: str, out: Path, persons: int | None, seed: int, force: bool) -> None:
    """Make a simulated study to try.

    Writes bank.json, responses.csv, and the truth: true-bank.json and true-abilities.csv.
    """
    names = ("bank.json", "responses.csv", "true-bank.json", "true-abilities.csv")
    bank, responses, truth, abilities = paths = [out / name for name in names]
    if not force and (taken := [path.name for path in paths if path.exists()]):
        raise click.UsageError(f"The folder holds {taken[0]} already. Change --out, or --force.")
    sizes = {"persons": persons} if persons else {}
    study = getattr(studies, design.replace("-", "_"))(seed, **sizes)
    out.mkdir(parents=True, exist_ok=True)
    bank.write_bytes(bank_json(study.bank))
    truth.write_bytes(bank_json(study.truth))
    study.frame.write_csv(responses)
    pl.DataFrame({"person": study.responses.persons, **study.theta}).write_csv(abilities)
    count, items = len(study.responses), len(study.bank.items)
    show(
        {"persons": count, "items": items, "files": paths},
        f"Simulated {count:,} persons and {items:,} items in {out}: {', '.join(names)}.",
    )
