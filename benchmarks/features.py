"""Each feature through each interface, small and large, and each file format."""

import gzip
import io
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import polars as pl
import xlwt
lazy import pyreadstat

from anchorline.calibration import run as calibration
from anchorline.calibration.options import CalibrationOptions
from anchorline.client import Client
from anchorline.files.options import ReadOptions
from anchorline.files.output import to_xlsx
from anchorline.files.responses import read_responses
from anchorline.scoring.requests import ScoringOptions
from anchorline.scoring.scorer import Scorer
from anchorline.simulation import studies
from anchorline.simulation.sitting import SimulatedStudy
from benchmarks import services, workloads
from benchmarks.measure import once, timed
from benchmarks.tables import Cells, Run, Table, duration, megabytes

Make = Callable[[int, int], SimulatedStudy]


def _command(*arguments: str, study: SimulatedStudy, bank: str, **options: object) -> float:
    """The seconds of one command on the files `bank.json` and `responses.csv`, start included."""
    flags = [f"--{name}={value}" for name, value in options.items()]
    flags += ["--adaptive"] * study.responses.adaptive
    command = [sys.executable, "-m", "anchorline", arguments[0], "bank.json", "responses.csv"]
    with TemporaryDirectory() as folder:
        Path(folder, "bank.json").write_text(getattr(study, bank).model_dump_json())
        study.frame.write_csv(Path(folder, "responses.csv"))

        def run() -> None:
            done = subprocess.run(
                [*command, *arguments[1:], *flags], cwd=folder, capture_output=True
            )
            if done.returncode not in (0, 5):  # With 5 it calibrated, but would not publish.
                raise RuntimeError(done.stderr.decode())

        return once(run)


def _calibrating(label: str, make: Make, persons: int, **options: str):
    def through(client: Client, study: SimulatedStudy) -> tuple[float, float]:
        """The job, and then its report."""
        dataset, bank = services.load(client, study), study.bank.id
        seconds = timed(lambda: services.job(client, bank, dataset, **options))
        latest = next(client.calibrations(bank)).id
        return seconds, once(lambda: client.download(latest, "report"))

    def measure(run: Run) -> list[Cells]:
        study, chosen = make(run.seed, run.persons(persons)), CalibrationOptions(**options)
        python = timed(
            lambda: calibration.calibrate(
                calibration.prepare(study.bank, [study.responses], chosen)
            )
        )
        command = _command("calibrate", "--out=out", study=study, bank="bank", **options)
        with services.embedded() as service:
            sqlite, report = through(service.client, study)
        with services.deployed() as service:
            celery, _ = through(service.client, study)
        return [[label, *map(duration, (python, command, sqlite, celery, report))]]

    return measure


CALIBRATING = Table(
    "calibrating",
    ("Job, with all its evidence", "Python", "Command line", "Embedded", "Celery", "The report"),
    {
        "job-tiny": _calibrating(
            "Rasch, 30 × 5", partial(studies.dense, items=5, models=["rasch"]), 30
        ),
        "job-towes": _calibrating(
            "`towes`, 7 anchors drifted", partial(studies.towes, drifted=7), 2689
        ),
        "job-national": _calibrating("`national`", studies.national, 100_000),
        "job-wide": _calibrating(
            "20,000 × 2,000 in 100 booklets",
            partial(studies.national, items=2000, blocks=100),
            20_000,
        ),
        "job-mixed": _calibrating(
            "3PL, GPCM and graded, 20,000 × 300",
            partial(studies.national, models=["3pl", "gpcm", "grm"]),
            20_000,
        ),
        "job-adaptive": _calibrating("Adaptive, 20,000 × 30 of 200", workloads.adaptive, 20_000),
        "job-groups": _calibrating(
            "30 groups, 15,000 × 30", workloads.groups, 15_000, group="group"
        ),
        "job-cml": _calibrating(
            "`pcm-large`, CML", partial(studies.pcm, items=20), 5000, method="cml"
        ),
        "job-mcmc": _calibrating("`pcm-small`, MCMC", studies.pcm, 500, method="mcmc"),
    },
)


def _scoring(label: str, make: Make, persons: int, *methods: str):
    def measure(run: Run) -> list[Cells]:
        study = make(run.seed, run.persons(persons))
        bank, data, reading = study.truth, services.csv_of(study), services.reading(study)

        def by(method: str) -> Cells:
            options = ScoringOptions(method=method)
            python = timed(lambda: Scorer(bank, 1).score_file(study.responses, options))
            command = _command("score", "--out=out.csv", study=study, bank="truth", method=method)
            http = timed(lambda: service.client.score_file(bank.id, data, reading, options))
            return [f"{label}, {method.upper()}", *map(duration, (python, command, http))]

        with services.embedded() as service:
            service.client.create_bank(bank)
            return [by(method) for method in methods]

    return measure


SCORING = Table(
    "scoring",
    ("Scores of", "Python, in memory", "Command line, CSV to CSV", "HTTP, CSV to CSV"),
    {
        "scores-tiny": _scoring("30 × 5", partial(studies.dense, items=5), 30, "eap"),
        "scores-national": _scoring("`national`", studies.national, 100_000, "eap", "map", "wle"),
        "scores-million": _scoring("1,000,000 × 300", studies.national, 1_000_000, "eap"),
        "scores-long": _scoring("2,000 × 2,000", partial(studies.dense, items=2000), 2000, "eap"),
        "scores-adaptive": _scoring("Adaptive, 50,000", workloads.adaptive, 50_000, "eap", "wle"),
    },
)


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def _spss(frame: pl.DataFrame) -> bytes:
    with TemporaryDirectory() as folder:
        path = Path(folder, "responses.sav")
        pyreadstat.write_sav(frame.cast({pl.Int8: pl.Float64}), path, row_compress=True)
        return path.read_bytes()


def _xls(frame: pl.DataFrame) -> bytes:
    book = xlwt.Workbook()
    sheet = book.add_sheet("responses")
    for r, row in enumerate([frame.columns, *frame.rows()]):
        for c, value in enumerate(row):
            if value is not None:
                sheet.write(r, c, value)
    book.save(file := io.BytesIO())
    return file.getvalue()


def _long(frame: pl.DataFrame) -> bytes:
    rows = frame.unpivot(index=["person", "booklet"], variable_name="item", value_name="response")
    return rows.drop_nulls().write_csv().encode()


def _fixed_width(frame: pl.DataFrame) -> bytes:
    items = pl.exclude("person", "booklet").cast(pl.String).fill_null(" ")
    ids = pl.col("person").str.pad_end(8), pl.col("booklet").str.pad_end(2)
    return frame.select(pl.concat_str(*ids, items).str.join("\n")).item().encode()


@contextmanager
def _signed_in(service: services.Running) -> Iterator[httpx.Client]:
    with httpx.Client(
        base_url=f"{service.client.url}/console/", trust_env=False, timeout=60
    ) as http:
        http.post("sign-in", data={"key": service.key})
        yield http


def _console_upload(service: services.Running, bank: str, data: bytes) -> float:
    """The seconds from sending the form to the dataset's page."""
    with _signed_in(service) as http:
        path = f"banks/{bank}/datasets"
        form = {"csrf": re.search(r'name="csrf" value="(\w+)"', http.get(path).text)[1]}
        post = partial(http.post, path, data=form, files={"file": data}, follow_redirects=True)
        return timed(lambda: post().raise_for_status())


def _formats(run: Run) -> list[Cells]:
    study = studies.national(run.seed, 500 if run.quick else 20_000)
    frame, csv, items = study.frame, services.csv_of(study), list(study.responses.items)
    layout = ReadOptions(layout=f"person:1-8,booklet:9-10,items:11-{10 + len(items)}", items=items)
    saved = {
        "CSV": csv,
        "CSV, gzip": gzip.compress(csv, 1),
        "CSV, UTF-16": csv.decode().encode("utf-16"),
        "CSV, long": _long(frame),
        "Fixed width": _fixed_width(frame),
        "Parquet": _parquet(frame),
        "JSON": frame.write_json().encode(),
        "Excel": to_xlsx({"responses": frame}),
        "SPSS": _spss(frame),
    }

    def line(name: str, data: bytes, study: SimulatedStudy = study) -> Cells:
        options = layout if name == "Fixed width" else ReadOptions()
        read = partial(read_responses, data, study.bank, options, "dataset")
        if read().summary.answered != (study.responses.codes >= 0).sum():
            raise RuntimeError(f"{name} was misread")
        upload = partial(service.client.upload, study.bank.id, data, options)
        return [name, megabytes(len(data)), *map(duration, map(timed, (read, upload)))]

    with services.embedded() as service:
        service.client.create_bank(study.bank)
        lines = [line(name, data) for name, data in saved.items()]
        narrow = studies.national(run.seed, len(frame), items=240)  # A sheet has 256 columns.
        narrow = replace(narrow, bank=narrow.bank.model_copy(update={"id": "narrow"}))
        service.client.create_bank(narrow.bank)
        lines.append(line("Excel 97 (.xls), 240 items", _xls(narrow.frame), narrow))
        seconds = _console_upload(service, study.bank.id, csv)
        lines.append(["CSV, through the console", megabytes(len(csv)), "", duration(seconds)])
    return lines


FORMATS = Table(
    "formats", ("20,000 × 300 as", "Size", "Python", "HTTP upload"), {"files": _formats}
)


def _console(label: str, make: Make, persons: int):
    def measure(run: Run) -> list[Cells]:
        study = make(run.seed, run.persons(persons))
        with services.embedded() as service:
            client, bank = service.client, study.bank.id
            job = services.job(client, bank, services.load(client, study))
            pages = [f"banks/{bank}{tab}" for tab in ("", "/items", "/design", "/score")]
            pages += [f"calibrations/{job}{step}" for step in ("", "/report", "/publish")]
            with _signed_in(service) as http:
                seconds = [
                    timed(lambda page=page: http.get(page).raise_for_status()) for page in pages
                ]
        return [[label, *map(duration, seconds)]]

    return measure


CONSOLE = Table(
    "console",
    ("Console page", "Overview", "Items", "Design", "Score", "Calibration", "Report", "Preview"),
    {
        "console-towes": _console("`towes`", studies.towes, 2689),
        "console-wide": _console(
            "20,000 × 2,000", partial(studies.national, items=2000, blocks=100), 20_000
        ),
    },
)

TABLES = (CALIBRATING, SCORING, FORMATS, CONSOLE)
