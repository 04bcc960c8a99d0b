"""`anchorline calibrate`, in the service or on files alone."""

import io
from pathlib import Path

import click
lazy import polars as pl

from anchorline.cli import files
from anchorline.cli.calibrations import accept_option, follow
from anchorline.cli.connection import connect, refuse_service_options, service_options
from anchorline.cli.failure import REFUSED
from anchorline.cli.model_options import CALIBRATION, READING, ModelCommand
from anchorline.cli.summaries import how_to_overrule, print_findings, print_result
from anchorline.cli.terminal import progress_bar, say, show, warn
lazy from anchorline.calibration import run
lazy from anchorline.calibration.options import CalibrationOptions
lazy from anchorline.calibration.publishing import propose
lazy from anchorline.files.options import ReadOptions
lazy from anchorline.files.output import to_csv
lazy from anchorline.report.page import render_report
lazy from anchorline.report.tables import item_table

_OUTPUTS = ("bank.json", "report.html", "items.csv", "result.json", "abilities.csv", "draws.csv")


@click.command(cls=ModelCommand, models={"options": CALIBRATION, "reading": READING})
@click.argument("bank")
@click.argument("responses", nargs=-1, required=True)
@click.option("--out", type=files.FOLDER, help="With a bank file: the folder for the results.")
@accept_option
@click.option("--no-wait", is_flag=True, help="In the service: queue the job and print its id.")
@service_options
def calibrate(
    bank: str,
    responses: tuple[str, ...],
    out: Path | None,
    accept: list[str],
    no_wait: bool,
    options: CalibrationOptions,
    reading: ReadOptions,
) -> None:
    """Estimate items, linked to the bank's anchors.

    If BANK is a file, no server is needed: the new bank, the report and the tables go into --out.
    Otherwise it is the id of a bank in the service, and RESPONSES are files or dataset ids.
    """
    if not files.names_file(bank):
        if out or accept:
            raise click.UsageError(
                f"--out and --accept go with a bank file, and there is no file {bank!r}. "
                "In the service, use 'anchorline report' and 'anchorline publish' afterwards."
            )
        _in_service(bank, responses, reading, options, no_wait)
    elif not out or no_wait:
        raise click.UsageError("With a bank file, give --out, and not --no-wait.")
    else:
        refuse_service_options()
        paths = [files.INPUT.convert(name, None, None) for name in responses]
        files.refuse_repeats(paths)
        _on_files(Path(bank), paths, reading, options, out, accept)


def _in_service(
    bank: str,
    responses: tuple[str, ...],
    reading: ReadOptions,
    options: CalibrationOptions,
    no_wait: bool,
) -> None:
    paths = {name: Path(name) for name in responses if files.names_file(name)}
    files.refuse_repeats(Path(name) for name in responses if name in paths)
    if reading.model_fields_set and not paths:
        raise click.UsageError(
            "Reading options apply to files, and these datasets are read already."
        )
    client, uploaded = connect(), {}
    for name, path in paths.items():
        dataset = client.upload(bank, files.read_input(path), reading, files.dataset_name(path))
        files.warn_all(dataset.warnings)
        warn(f"Uploaded {name} as dataset {dataset.id}, with {dataset.persons:,} persons.")
        uploaded[name] = dataset.id
    job = client.calibrate(bank, [uploaded.get(name, name) for name in responses], options)
    if no_wait:
        show(job, job.id)
    else:
        follow(client, job.id)


def _on_files(
    bank_file: Path,
    paths: list[Path],
    reading: ReadOptions,
    options: CalibrationOptions,
    out: Path,
    accept: list[str],
) -> None:
    files.spare_inputs([bank_file, *paths], [out / name for name in _OUTPUTS])
    bank = files.load_bank(bank_file)
    datasets = [files.load_upload(path, bank, reading, "dataset").responses for path in paths]
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else [str(path) for path in paths]
    with progress_bar("Calibrating") as progress:
        calibration = run.calibrate(run.prepare(bank, datasets, options, names), progress)
    result = calibration.result
    proposal = propose(bank, result, accept)
    written = {} if proposal.obstacles else {"bank.json": files.bank_json(proposal.bank)}
    written["report.html"] = render_report(bank, result).encode()
    written["items.csv"] = to_csv(item_table(bank, result))
    written["result.json"] = result.model_dump_json().encode()
    for name, table in calibration.attachments.items():
        written[f"{name}.csv"] = to_csv(pl.read_parquet(io.BytesIO(table)))
    out.mkdir(parents=True, exist_ok=True)
    files.retire(out / name for name in _OUTPUTS if name not in written)
    for name, content in written.items():
        (out / name).write_bytes(content)

    def for_people() -> None:
        print_result(result)
        print_findings("Left out", [f for f in proposal.withheld if f not in result.findings])
        say(f"Wrote {', '.join(written)} in {out}.")

    outcome = {"obstacles": proposal.obstacles, "withheld": proposal.withheld, "result": result}
    show({"files": [out / name for name in written]} | outcome, for_people)
    if proposal.obstacles:
        warn(f"No new bank was written. {how_to_overrule(proposal.obstacles)}")
        raise click.exceptions.Exit(REFUSED)
