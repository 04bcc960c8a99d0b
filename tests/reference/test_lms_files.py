"""Real Moodle and QTI exports, through the service."""

import io

import polars as pl
import pytest

from tests.support.reference import reference_file
from tests.support.service import local_service, ok, run_jobs, submit


@pytest.fixture
def http(tmp_path):
    with local_service(tmp_path) as client:
        yield client


def upload(http, data, **options):
    return ok(http.post("/v1/banks/quiz/datasets", params=options, content=data), 201)


def table(answer):
    assert answer.status_code == 200, answer.text
    return pl.read_csv(io.BytesIO(answer.content), infer_schema=False)


def test_a_moodle_export_goes_through_calibration_to_a_gradebook_file(http):
    data = reference_file("lms/moodle-grades.csv").read_bytes()
    report = pl.read_csv(data, infer_schema=False)
    ok(http.post("/v1/banks/draft?id=quiz&format=moodle", content=data), 201)

    every = upload(http, data, format="moodle", attempt="all")
    stored = table(http.get(f"/v1/datasets/{every['id']}/responses"))
    assert every["persons"] == 421
    means = [f"{(stored[f'Q{n}'] == '1').sum() / 421:.2f}" for n in range(1, 10)]
    assert means == list(report.row(-1)[-9:])  # Moodle's own row of averages.

    dataset = upload(http, data, format="moodle", attempt="best")["id"]
    job = submit(http, "quiz", dataset)
    run_jobs(http)
    ok(http.post(f"/v1/calibrations/{job}/publish", json={}), 201)
    grades = table(http.get(f"/v1/datasets/{dataset}/gradebook?format=moodle&title=Scaled"))

    # Under the Rasch model a score depends only on the number right, and rises with it.
    best = (
        report.filter(State="Finished")
        .group_by("Email address")
        .agg(right=pl.col("Grade/9.00").cast(pl.Float64).max())
    )
    both = best.join(grades, "Email address").select("right", pl.col("Scaled").cast(pl.Float64))
    unanswered = report.filter(pl.all_horizontal(pl.col(r"^Q\. .*$") == "-"), State="Finished")
    assert len(best) - len(unanswered) <= len(both) == len(grades)
    steps = both.unique().sort("right")
    assert steps["right"].is_unique().all()
    assert (steps["Scaled"].diff().drop_nulls() > 0).all()


@pytest.mark.parametrize(
    ("name", "person", "max_scores", "cells"),
    [
        ("qti21-tao-result.xml", "candidate", [1, 2, 3], ["0", "0", "0"]),
        ("qti22-result.xml", "fixture-sourcedId", [1], None),
    ],
)
def test_qti_samples_load(http, name, person, max_scores, cells):
    data = reference_file(f"lms/{name}").read_bytes()
    items = ok(http.post("/v1/banks/draft?id=quiz&format=qti", content=data), 201)["bank"]["items"]
    assert [item["max_score"] for item in items] == max_scores
    dataset = upload(http, data, format="qti")
    stored = table(http.get(f"/v1/datasets/{dataset['id']}/responses"))
    assert stored["person"].to_list() == [person]
    if cells:
        assert [stored[item["id"]][0] for item in items] == cells
    else:
        assert any("without a final mark" in warning for warning in dataset["warnings"])
