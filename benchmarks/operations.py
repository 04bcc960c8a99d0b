"""The remaining operations over HTTP: evidence, equating, bank files, LMS files and raters."""

import io
import zipfile
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from anchorline.client import Client
from anchorline.simulation import studies
from anchorline.simulation.sitting import SimulatedStudy
from benchmarks import services
from benchmarks.measure import timed
from benchmarks.tables import Cells, Run, Table, duration


def _moodle_export(rng: np.random.Generator, persons: int, questions: int = 40) -> bytes:
    right = rng.logistic(size=(persons, questions)) < rng.normal(size=(persons, 1))
    columns = {
        "Surname": "Pupil",
        "First name": [f"N{k}" for k in range(persons)],
        "Email address": [f"n{k}@example.org" for k in range(persons)],
        "State": "Finished",
        f"Grade/{questions}.00": right.sum(axis=1),
    }
    marks = {f"Q. {j + 1} /1.00": right[:, j].astype(float) for j in range(questions)}
    return pl.DataFrame(columns | marks).write_csv(float_precision=2).encode()


def _ratings(study: SimulatedStudy, rng: np.random.Generator) -> bytes:
    """A fifth of the persons, each scored by two of 20 raters."""
    some = study.frame.head(len(study.responses) // 5 + 1).drop("booklet")
    first = rng.integers(0, 10, len(some))
    pairs = [some.with_columns(rater=pl.Series(first + shift)) for shift in (0, 10)]
    return pl.concat(pairs).write_csv().encode()


def _zipped(data: bytes) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("responses.csv", data)
    return file.getvalue()


def _calls(client: Client, study: SimulatedStudy, seed: int) -> dict[str, Callable[[], object]]:
    rng, dataset = np.random.default_rng(seed), services.load(client, study)
    jobs = [services.job(client, study.bank.id, dataset, population=p) for p in ("normal", None)]
    for name in ("known", "other"):
        client.create_bank(study.truth.model_copy(update={"id": name}))
    export = _moodle_export(rng, min(len(study.responses), 20_000))
    archive, ratings = _zipped(services.csv_of(study)), _ratings(study, rng)

    def get(path: str, **query: object):
        return partial(client.request, "GET", f"/v1/{path}", query)

    def post(path: str, content: bytes, **query: object):
        return lambda: client.request("POST", f"/v1/{path}", query, content=io.BytesIO(content))

    workbook = get("banks/known/export")
    equating = b'{"reference": {"bank": "other"}, "method": "stocking_lord", "dry_run": true}'
    return {
        "Impact of a calibration": get(f"datasets/{dataset}/impact", calibration=jobs[0]),
        "Comparison of two calibrations": get(f"calibrations/{jobs[0]}/comparison/{jobs[1]}"),
        "Download of the responses": get(f"datasets/{dataset}/responses"),
        "Upload of a zipped CSV file": post("banks/known/datasets", archive, dry_run=True),
        "Rater agreement on a fifth of the persons": post("banks/known/rater-agreement", ratings),
        "Bank drafted from a Moodle export, 40 questions and up to 20,000 persons": post(
            "banks/draft", export, id="quiz", format="moodle", dry_run=True
        ),
        "Score table": get("banks/known/score-table", booklet=study.responses.booklets[0]),
        "Item map": get("banks/known/item-map"),
        "Attainable ranges": get("banks/known/attainable-ranges"),
        "Stocking-Lord equating": post("banks/known/transformations", equating),
        "Bank to a workbook": workbook,
        "Bank from a workbook": post("banks/import", workbook().content, id="new", dry_run=True),
    }


def _operations(run: Run) -> list[Cells]:
    def times(study: SimulatedStudy) -> dict[str, float]:
        with services.embedded() as service:
            calls = _calls(service.client, study, run.seed)
            return {label: timed(call) for label, call in calls.items()}

    small = times(studies.national(run.seed, 300, items=24, blocks=8))
    large = times(studies.national(run.seed, run.persons(100_000)))
    return [[label, duration(small[label]), duration(large[label])] for label in small]


OPERATIONS = Table(
    "operations", ("Over HTTP", "300 × 24", "`national`"), {"other-operations": _operations}
)
