"""Two real surveys with mixed item formats, from their published files to a result, over HTTP."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

from tests.support.reference import reference_file
from tests.support.service import local_service, ok, run_jobs, submit


@pytest.fixture
def http(tmp_path):
    with local_service(tmp_path) as client:
        yield client


def import_bank(http, items, booklets, **options):
    files = {"items": items, "booklets": reference_file(booklets).read_bytes()}
    options |= {"id": "survey", "blanks": "ignore"}
    return ok(http.post("/v1/banks/import", params=options, files=files), 201)["bank"]


def calibrate_by_default(http, responses, **options):
    """The job's address and its result."""
    data = reference_file(responses).read_bytes()
    dataset = ok(http.post("/v1/banks/survey/datasets", params=options, content=data), 201)["id"]
    job = f"/v1/calibrations/{submit(http, 'survey', dataset)}"
    run_jobs(http)
    return job, ok(http.get(f"{job}/result"))


def test_pisa_germany_finds_the_mistranscribed_item(http):
    import_bank(
        http,
        reference_file("pisa/math_published_params.csv").read_bytes(),
        "pisa/math_booklet_design.csv",
        form="b_plus_d",
        D=1,
        columns="id:item_name",
    )
    job, result = calibrate_by_default(
        http, "pisa/math_responses.csv", person="StIDStd", booklet="BOOKID", not_reached="8"
    )
    scale = result["scales"]["ability"]
    worst, *others = scale["releases"]
    assert scale["converged"]
    assert worst["item"] == "PM155Q03D"
    assert worst["evidence"]["rmsd"] > 1.5 * max(other["evidence"]["rmsd"] for other in others)
    # The table gives 0 and 3.14, but partial credit is rare, so the thresholds are reversed.
    item = scale["items"]["PM155Q03D"]
    assert item["status"] == "released"
    assert item["thresholds"][0] > item["thresholds"][1]
    assert item["rmsd"] < 0.08

    abilities = pl.read_csv(http.get(f"{job}/abilities").content)
    persons = pl.read_csv(reference_file("pisa/persons.csv"))
    both = abilities.join(persons, left_on="person", right_on="StIDStd")
    official = both.select(pl.mean_horizontal(pl.col(r"^PV\dMATH$"))).to_series()
    assert np.corrcoef(both["theta"], official)[0, 1] > 0.93


def test_timss_russia_converges_from_raw_answers_and_can_be_published(http):
    items = pl.read_csv(reference_file("timss/items.csv")).with_columns(
        scale=pl.col("item").str.head(1).replace({"M": "mathematics", "S": "science"}),
        model=pl.when(pl.col("item.type") == "MC").then(pl.lit("3pl")),
    )
    bank = import_bank(
        http,
        items.write_csv().encode(),
        "timss/booklet_design.csv",
        D=1.7,
        model="gpcm",
        choices="A,B,C,D,E",
        choice_codes="1,2,3,4,5",
        open_key="70..79=0;10..19=1;20..29=2",
    )
    assert Counter(item["model"] for item in bank["items"]) == {"3pl": 224, "2pl": 175, "gpcm": 43}
    job, result = calibrate_by_default(
        http,
        "timss/raw_responses.csv",
        person="idstud",
        booklet="booklet_derived",
        omitted="9,99",
        not_reached="6,96",
    )
    scales = result["scales"].values()
    fitted = [item for scale in scales for item in scale["items"].values()]
    assert [scale["converged"] for scale in scales] == [True, True]
    assert Counter(item["status"] for item in fitted) == {"estimated": 437, "excluded": 5}
    assert all(item["a"] > 0 for item in fitted if item["status"] == "estimated")
    assert 0.15 < np.median([item["c"] for item in fitted if item.get("c") is not None]) < 0.25

    withheld = ok(http.post(f"{job}/publish"), 201)["withheld"]
    assert sum(len(finding["items"]) for finding in withheld) < 5
