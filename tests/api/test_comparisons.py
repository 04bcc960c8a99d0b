"""Comparing two calibrations over HTTP."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from anchorline.simulation.studies import pcm
from tests.support.service import local_service, ok, post_study, refused, run_jobs, submit

STUDY = pcm(1, 200, items=5)


@pytest.fixture
def http(tmp_path):
    with local_service(tmp_path) as client:
        yield client


def calibrated(http, dataset, bank="b", **options):
    job = submit(http, bank, dataset, **options)
    run_jobs(http)
    return job


def test_the_table_and_plots_hold_both_results(http):
    dataset = post_study(http, STUDY, "b")
    jobs = [calibrated(http, dataset, method="cml"), calibrated(http, dataset, method="mcmc")]
    path = "/v1/calibrations/{}/comparison/{}".format(*jobs)
    scale = ok(http.get(path))["scales"]["ability"]
    results = [ok(http.get(f"/v1/calibrations/{job}/result"))["scales"]["ability"] for job in jobs]
    first, second = (np.ravel([i["thresholds"] for i in r["items"].values()]) for r in results)
    table = pl.DataFrame(scale["parameters"])
    assert_allclose(table["first", "second", "difference"], np.c_[first, second, second - first])
    assert scale["agreement"]["rms_difference"] == pytest.approx(
        np.mean((second - first) ** 2) ** 0.5
    )

    (ml, wle), (posterior,) = scale["first"]["abilities"], scale["second"]["abilities"]
    totals, persons = np.unique(STUDY.frame[:, -5:].cast(int).sum_horizontal(), return_counts=True)
    assert wle["mean_score"] == posterior["mean_score"] == pytest.approx(totals / 5)
    assert wle["persons"] == persons.tolist()
    assert ml["mean_score"] == pytest.approx(totals[(totals > 0) & (totals < 15)] / 5)
    assert np.ptp(posterior["theta"]) < np.ptp(wle["theta"])

    page = http.get(f"{path}/report")
    assert page.headers["content-type"].startswith("text/html")
    assert page.text.count("<svg") == 2
    assert page.text.count("<circle") == 2 * 15 + 2 * len(totals) + len(ml["theta"])


def test_excluded_items_are_named_and_item_ids_stay_text(http):
    names = ["<script>a", "b", "c", "<img>d", "e"]
    items = [{"id": name, "scale": "s", "model": "gpcm", "max_score": 3} for name in names]
    bank = {"id": "b", "scales": [{"id": "s", "D": 1}], "items": items, "blanks": "wrong"}
    ok(http.post("/v1/banks", json=bank))
    frame = STUDY.frame.select("person", *STUDY.frame.columns[-5:])
    frame.columns = ["person", *names]
    dataset = ok(http.post("/v1/banks/b/datasets", content=frame.write_csv()))["id"]
    jobs = calibrated(http, dataset), calibrated(http, dataset, exclude=["<img>d"])
    path = "/v1/calibrations/{}/comparison/{}".format(*jobs)
    scale = ok(http.get(path))["scales"]["s"]
    assert scale["unmatched"] == ["<img>d"]
    assert (len(scale["parameters"]), scale["agreement"]["thresholds"]) == (16, 12)
    page = http.get(f"{path}/report").text
    assert "&lt;script&gt;a" in page
    assert "<script" not in page
    assert "<img" not in page


def test_parameters_still_compare_after_the_dataset_is_deleted(http):
    dataset = post_study(http, STUDY, "b")
    jobs = calibrated(http, dataset), calibrated(http, dataset, method="cml")
    ok(http.delete(f"/v1/datasets/{dataset}"))
    path = "/v1/calibrations/{}/comparison/{}".format(*jobs)
    assert ok(http.get(path))["scales"]["ability"]["first"]["abilities"] == []
    assert http.get(f"{path}/report").text.count("<svg") == 1


def test_what_cannot_be_compared_is_refused(http):
    dataset = post_study(http, STUDY, "b")
    path = f"/v1/calibrations/{calibrated(http, dataset)}/comparison"
    other = calibrated(http, post_study(http, STUDY, "c"), bank="c")
    refused(http.get(f"{path}/{other}"), 422, "different_datasets")
    refused(http.get(f"{path}/{submit(http, 'b', dataset)}"), 409, "no_result")
    refused(http.get(f"{path}/nothing"), 404)
